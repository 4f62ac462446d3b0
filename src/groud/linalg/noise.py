"""Random numbers in bulk.

Looking 16 random bits up in a table of quantiles is five times faster than NumPy's normals. The
distribution function is then right to 1 part in 100,000.
"""

from collections.abc import Iterable
from functools import cache
from typing import TypeAlias

import numpy as np
from scipy.special import ndtri

from groud.arrays import Floats, batches

Piece: TypeAlias = tuple[slice, np.random.Generator]

LEVELS = (np.arange(2**16) + 0.5) / 2**16
_VALUES_AT_ONCE = 2**16
HALVED_FROM = 40_000_000  # values
_PIECE_VALUES, _FEWEST_COLUMNS = 1_000_000, 16  # sparse solves are cheaper many at a time


@cache
def _normal_quantiles() -> Floats:
    return np.asarray(ndtri(LEVELS), np.float32)


def normals(rng: np.random.Generator, *shape: int) -> Floats:
    return looked_up(_normal_quantiles(), rng, *shape)


def looked_up(quantiles: Floats, rng: np.random.Generator, *shape: int) -> Floats:
    """Draws from the distribution that has `quantiles` at `LEVELS`."""
    draws = np.empty(shape, np.float32)
    flat = draws.reshape(-1)
    for start in range(0, len(flat), _VALUES_AT_ONCE):
        part = flat[start : start + _VALUES_AT_ONCE]
        bits = rng.bit_generator.random_raw(-(-len(part) // 4)).view(np.uint16)
        quantiles.take(bits[: len(part)], out=part, mode="wrap")
    return draws


def empty_pool(rows: int, count: int) -> Floats:
    """For draws around zero. The largest keep three digits, which is far finer than their noise."""
    return np.empty((rows, count), np.float16 if rows * count > HALVED_FROM else np.float32)


def with_streams(rng: np.random.Generator, parts: Iterable[slice]) -> list[Piece]:
    """Each part with random numbers of its own, so that threads can draw them in any order."""
    return [(part, rng.spawn(1)[0]) for part in parts]


def column_pieces(rng: np.random.Generator, rows: int, count: int) -> list[Piece]:
    return with_streams(rng, batches(count, rows, max(_PIECE_VALUES, _FEWEST_COLUMNS * rows)))


def even_normals(rng: np.random.Generator, rows: int, draws: int) -> Floats:
    """A Latin hypercube: each row holds the normal's quantiles, in an order of its own."""
    quantiles = ndtri((np.arange(draws) + 0.5) / draws)
    return rng.permuted(np.tile(quantiles, (rows, 1)), axis=1)
