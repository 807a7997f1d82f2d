"""From a pair of encoded rows to a counterexample that a person can read."""

import math
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import Any

import narwhals as nw
import numpy as np

from treecore_py.data.schema import DAY, LEVELLED, SECOND, TIME_KINDS, Column, Schema
from treecore_py.data.tables import decode, encode
from treecore_py.export import wording
from treecore_py.model.narrowing import take_columns
from treecore_py.review.proof.audit import Audit
from treecore_py.review.proof.scores import Judge

Counterexample = tuple[str, str, Any]  # the moved column, words for its move, and the user's table

FRAME_LIBRARIES: tuple[Any, ...] = ("pandas", "polars", "pyarrow")
TRIES = 4  # pairs of each batch that are read back as a user's table
KEPT_FALL = 0.9  # of the original, in all


def confirm_rows(
    schema: Schema, columns: np.ndarray, audit: Audit, judge: Judge, pairs: np.ndarray
) -> Counterexample | None:
    """The pair that falls furthest, if it still falls as a user's table.

    The pairs have the `columns` of `schema`.
    """
    sizes, whole = judge.pair_falls(pairs), np.zeros((2, len(schema.columns)))
    for best in np.argsort(-sizes, kind="stable")[: min(TRIES, np.count_nonzero(sizes > 0))]:
        for pair in (_simplified(audit, judge, pairs[best]), pairs[best]):
            whole[:, columns] = pair
            table = _as_table(schema, whole)
            encoded = take_columns(encode(schema, table), columns)
            j = moved_column(audit, *(rows := encoded.to_matrix()))
            if j is not None and judge.falls(encoded)[0] > 0:
                column = audit.space.columns[j]
                before, after = (wording.value(column, value) for value in rows[:, j].tolist())
                return column.name, f"from {before} to {after}", table
    return None


def moved_column(audit: Audit, before: np.ndarray, after: np.ndarray) -> int | None:
    """The one column in which two rows differ, provided that it goes its way between ordinary values."""
    moved = np.flatnonzero((before != after) & ~(np.isnan(before) & np.isnan(after)))
    if len(moved) != 1:
        return None
    j = int(moved[0])
    ordinary = not np.isin([before[j], after[j]], audit.space.columns[j].codes).any()
    return j if ordinary and np.sign(after[j] - before[j]) == audit.claim.main[j] else None


def _simplified(audit: Audit, judge: Judge, pair: np.ndarray) -> np.ndarray:
    """The pair with rounder numbers and fewer gaps, wherever it then falls about as far.

    Most columns do not matter, so runs of them take their roundest values together, and halve if that fails.
    """
    least, columns = KEPT_FALL * judge.pair_falls(pair[None])[0], audit.space.columns
    ways, pair, typical = _ways(pair), pair.copy(), audit.sampler.typical()

    def options(j: int, row: int = 0) -> Iterator[float]:
        gap = np.isnan(pair[row, j]) or pair[row, j] in columns[j].codes
        return (
            v for v in _rounder(columns[j], typical[j] if gap else pair[row, j]) if v not in columns[j].codes
        )

    def adopt(rows: int | slice, run: list[int], choices: Any) -> bool:
        """Take the first of some (choices, run) values that keeps the fall, if any does."""
        trials = np.repeat(pair[None], len(choices), axis=0)
        trials.swapaxes(0, 1)[rows][..., run] = np.reshape(choices, (-1, len(run)))
        trials = trials[(_ways(trials.swapaxes(0, 1)) == ways).all(axis=1)]
        good = trials[judge.pair_falls(trials) >= least] if len(trials) else trials
        pair[:] = good[0] if len(good) else pair
        return len(good) > 0

    for j in np.flatnonzero(ways).tolist():
        for row in (0, 1):
            adopt(row, [j], list(options(j, row)))
    roundest = {j: next(options(j), pair[0, j]) for j in np.flatnonzero(ways == 0).tolist()}
    due = [list(roundest)]
    while due and not audit.expired():
        run = due.pop()
        if len(run) == 1:
            adopt(slice(None), run, list(options(run[0])))
        elif run and not adopt(slice(None), run, [[roundest[j] for j in run]]):
            due += [run[len(run) // 2 :], run[: len(run) // 2]]
    return pair


def _ways(values: np.ndarray) -> np.ndarray:
    """+1 where the second of two values is higher, -1 where it is lower, and otherwise 0."""
    return (values[1] > values[0]).astype(np.int8) - (values[1] < values[0])


def _rounder(column: Column, value: float) -> Iterator[float]:
    """Values near `value`, the roundest first."""
    if column.kind in TIME_KINDS:
        for unit in (DAY,) if column.kind == "date" else (DAY, 3600 * SECOND, SECOND, 1):
            yield from ((np.floor(value / unit) + shift) * unit for shift in (0, 1, -1))
    elif column.kind == "number" and math.isfinite(value):
        lead = int(math.log10(abs(value))) if abs(value) > 1e-30 else 0
        for power in range(lead - (lead > 0), lead - 16, -1):
            yield from (float(f"{round(value / 10.0**power) + shift}e{power}") for shift in (0, -1, 1))
    else:
        yield value


def as_cells(columns: Sequence[Column], rows: np.ndarray) -> dict[str, Any]:
    """Encoded rows as a user's values, by column."""
    return {
        column.name: values if column.kind == "number" else decode(column, values)
        for column, values in zip(columns, rows.T, strict=True)
    }


def as_frame(cells: dict[str, Any], columns: Sequence[Column]) -> Any:
    """A frame of the first library that is installed, or else the dict itself."""
    library = next(filter(find_spec, FRAME_LIBRARIES), None)
    if library != "pandas":
        return cells if library is None else nw.from_dict(cells, backend=library).to_native()
    import pandas as pd

    levelled = {
        column.name: pd.Categorical(cells[column.name], column.levels, column.kind == "ordered")
        for column in columns
        if column.kind in LEVELLED
    }
    return pd.DataFrame(cells | levelled)


def _as_table(schema: Schema, rows: np.ndarray) -> Any:
    """An array if the model has no column names, and otherwise a frame."""
    if schema.named:
        return as_frame(as_cells(schema.columns, rows), schema.columns)
    table = rows.astype(object)
    for j, column in schema.special.items():
        table[:, j] = decode(column, rows[:, j])
    numbers = all(
        value is None or isinstance(value, float | int) for value in table[:, list(schema.special)].flat
    )
    return table.astype(np.float64) if numbers else table
