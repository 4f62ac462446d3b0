"""Joint draws of the counts that will be known after the longest delay."""

import zlib
from collections import deque
from collections.abc import Iterator

import numpy as np

from groud.arrays import Floats, Ints, batches
from groud.inference.delays.errors import Errors, Shock, learn_errors
from groud.inference.delays.replay import Flow, Replay
from groud.inference.posterior import DrawBlock
from groud.inference.rates import BLOCK_VALUES, CACHE_VALUES
from groud.linalg.noise import normals
from groud.linalg.threads import in_threads
from groud.model import delay_priors as priors
from groud.model import families
from groud.model.icar import Icar

_TINY = 1e-6
_LEAST_KEPT = 0.01  # of the expected count so far, however much a draw removes


class _Shocks:
    """Draws of one flow. What series share is drawn once, and the rest block by block."""

    def __init__(
        self, flow: Flow, errors: Errors, icar: Icar, draws: int, rng: np.random.Generator
    ) -> None:
        self.mean, self.errors = flow.to_come[:, :, 0], errors
        areas, strata, _ = self.mean.shape
        self.common = _autoregression(errors.common, rng, 1, draws)[0]
        fields = {
            "neighbours": lambda: icar.draw(rng, draws)[:, None],
            "area": lambda: normals(rng, areas, 1, draws),
            "stratum": lambda: normals(rng, 1, strata, draws),
        }
        self._shared = [
            (
                np.broadcast_to(fields[name](), (areas, strata, draws)),
                np.log1p(variance).astype(np.float32)[:, None],
            )
            for name, variance in errors.shared.items()
        ]

    def expected(self, areas: slice, rng: np.random.Generator) -> Floats:
        """Areas × strata × lags × draws."""
        mean, draws = self.mean[areas], self.common.shape[1]
        log = _autoregression(self.errors.own, rng, mean[..., 0].size, draws).reshape(
            *mean.shape, draws
        )
        log += self.common
        for field, variance in self._shared:
            log += field[areas, :, None].astype(np.float32) * np.sqrt(variance) - variance / 2
        return np.asarray(np.exp(log, out=log) * mean[..., None].astype(np.float32))

    def counts(self, expected: Floats, rng: np.random.Generator) -> Floats:
        overdispersion = self.errors.overdispersion[: expected.shape[2], None].astype(np.float32)
        mixed = rng.standard_gamma(expected / overdispersion, dtype=np.float32) * overdispersion
        return families.poisson(mixed, rng)


def _autoregression(shock: Shock, rng: np.random.Generator, series: int, draws: int) -> Floats:
    """The logarithms of multipliers with mean 1, as series × lags × draws."""
    path = normals(rng, series, len(shock.memory), draws)
    for lag, memory in enumerate(shock.memory[:-1].tolist(), 1):
        path[:, lag] *= (1 - memory**2) ** 0.5
        path[:, lag] += memory * path[:, lag - 1]
    variance_factor = np.exp(priors.VARIANCE_LOG_SD * normals(rng, series, 1, draws))
    variance = np.log1p(shock.variance.astype(np.float32)[:, None] * variance_factor)
    return np.asarray(path * np.sqrt(variance) - variance / 2)


def _untried(replay: Replay, rng: np.random.Generator, draws: int) -> Floats:
    """Lags × draws: multipliers for what no replay can check, the tail and thin releases."""
    tail = np.exp(priors.TAIL_SD * normals(rng, draws) - priors.TAIL_SD**2 / 2)
    lacking = np.clip(1 - replay.thinness, 0, priors.THIN_LOSS * replay.thinness)
    lost = lacking * (1 - rng.uniform(0, priors.THIN_MOST_LATE, draws))
    with_tail = 1 + replay.extrapolated[: replay.unfinished, None] * (tail - 1)
    return np.asarray(with_tail * (1 - lost), np.float32)


class Eventual:
    """The nowcast's posterior. Arrays are areas × strata × lags, counted back from now."""

    def __init__(
        self, replay: Replay, rows: Ints, reported: Floats, icar: Icar, draws: int, seed: int
    ) -> None:
        """`rows` numbers the result's rows, with -1 where there is none."""
        self._rows, self._reported, self.draws = rows, reported, draws
        # Nowcasts of different counts must not share their noise.
        self._entropy = [seed, zlib.crc32(reported.astype("<f8").tobytes())]
        rng = np.random.default_rng(self._entropy)
        self.flows = [
            (sign, _Shocks(flow, learn_errors(flow, replay, icar), icar, draws, rng))
            for sign, flow in [(1, replay.additions), (-1, replay.removals)]
            if sign > 0 or replay.removes
        ]
        self.errors = self.flows[0][1].errors
        self._open = replay.unfinished
        self._overdue = np.broadcast_to(replay.overdue, (len(rows), replay.overdue.shape[1]))
        # One draw serves all areas, since those that are silent together often share a cause.
        self._luck = rng.random(draws)
        self._untried = _untried(replay, rng, draws)
        self._expected = replay.expected[:, :, 0, : rows.shape[2]] + _TINY
        small = rows[..., : self._open].size * draws <= CACHE_VALUES
        self._kept = list(self._make()) if small else None
        self._typical: Floats | None = None

    def blocks(self) -> Iterator[DrawBlock]:
        blocks = iter(self._kept) if self._kept else self._make()
        return self._noting_typical(blocks) if self._typical is None else blocks

    def _noting_typical(self, blocks: Iterator[DrawBlock]) -> Iterator[DrawBlock]:
        """Large nowcasts draw anew in each pass, so the first one serves this too."""
        total = np.zeros(self.draws)
        for block in blocks:
            total += block.log_rate.sum(axis=0, dtype=float)
            yield block
        self._typical = total / np.count_nonzero(self._rows >= 0)

    def typical_log_rate(self) -> Floats:
        if self._typical is None:
            deque(self.blocks(), maxlen=0)
        return np.asarray(self._typical)

    def _make(self) -> Iterator[DrawBlock]:
        areas, strata, lags = self._rows.shape
        for width, make in [(self._open, self._unsettled), (lags - self._open, self._settled)]:
            if width:
                parts = batches(areas, strata * width * self.draws, BLOCK_VALUES)
                yield from (block for block in in_threads(make, parts) if len(block.rows))

    def _settled(self, areas: slice) -> DrawBlock:
        at = areas, slice(None), slice(self._open, None)
        reported = self._reported[at][..., None]
        return self._block(at, reported, np.zeros(reported.shape, np.float32))

    def _unsettled(self, areas: slice) -> DrawBlock:
        at = areas, slice(None), slice(self._open)
        rng = np.random.default_rng([*self._entropy, areas.start + 1])
        true = np.repeat(self._reported[at][..., None], self.draws, axis=3)
        growth = np.zeros(true.shape, np.float32)
        size, chance = self._if_overdue(areas, rng)
        for sign, flow in self.flows:
            expected = flow.expected(areas, rng)[:, :, : self._open]
            expected *= size * self._untried if sign > 0 else size
            true += sign * flow.counts(expected, rng) * (self._luck < chance)
            # The rates take the chance itself, since draws of nothing have no logarithm.
            growth += sign * chance * expected
        growth /= self._expected[at][..., None].astype(np.float32)
        return self._block(at, np.maximum(true, 0), -np.log(np.maximum(1 + growth, _LEAST_KEPT)))

    def _if_overdue(
        self, areas: slice, rng: np.random.Generator
    ) -> tuple[Floats | float, Floats | float]:
        """A multiplier of what is to come, and the chance that it comes at all."""
        days = self._overdue[areas, None, : self._open, None]
        if not days.any():
            return 1.0, 1.0
        size = np.exp(priors.OVERDUE_SD * normals(rng, len(days), 1, 1, self.draws))
        return np.where(days > 0, size, 1), priors.OVERDUE_DAYS / (days + priors.OVERDUE_DAYS)

    def _block(self, at: tuple[slice, ...], true: Floats, log_rate: Floats) -> DrawBlock:
        used = self._rows[at] >= 0
        weight, log_rate, drawn = (
            np.broadcast_to(it[used], (int(used.sum()), self.draws))
            for it in (self._expected[at][..., None], log_rate, true)
        )
        return DrawBlock(self._rows[at][used], weight, weight, log_rate, drawn, true[used].mean(1))
