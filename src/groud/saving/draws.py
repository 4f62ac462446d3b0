"""The joint draws of every row, and `draws.parquet`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from groud.arrays import Floats, Ints, batches
from groud.outcome import Outcome
from groud.prepare.kept import one_type
from groud.prepare.problem import Problem
from groud.saving.tables import unused_name

DRAWS = "draws.parquet"
_LINES_AT_ONCE = 500_000


def row_draws(outcome: Outcome) -> Iterator[tuple[Ints, dict[str, Floats]]]:
    """Some rows at a time, with each quantity as rows × draws. Without a level there is one."""
    posterior = outcome.posterior
    assert posterior is not None
    if outcome.level_from != "none":
        for block in posterior.blocks():
            assert block.true is not None
            yield block.rows, {"true_count": block.true, "rate": block.rate}
        return
    typical = np.float32(posterior.typical_log_rate())
    for block in posterior.blocks():
        yield block.rows, {"relative_rate": np.exp(block.log_rate - typical)}


def write_draws(problem: Problem, outcome: Outcome, path: Path) -> None:
    from pyarrow import parquet

    pieces = _pieces(problem, outcome)
    first = next(pieces)
    with path.open("wb") as file, parquet.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for piece in pieces:
            writer.write_table(piece)


def _pieces(problem: Problem, outcome: Outcome) -> Iterator[pa.Table]:
    """One line for each row and draw."""
    keys = pa.Table.from_pandas(problem.table[problem.keys].apply(one_type), preserve_index=False)
    numbers = np.arange(problem.settings.draws, dtype=np.int32)
    for rows, quantities in row_draws(outcome):
        taken = ["draw", *quantities]
        named = keys.rename_columns([unused_name(key, taken) for key in problem.keys])
        for part in batches(len(rows), len(numbers), _LINES_AT_ONCE):
            piece = named.take(np.repeat(rows[part], len(numbers)))
            piece = piece.append_column("draw", pa.array(np.tile(numbers, len(rows[part]))))
            for name, values in quantities.items():
                piece = piece.append_column(name, pa.array(values[part].ravel(), pa.float64()))
            yield piece
