"""From a pair of encoded rows to a counterexample that a person can read."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any

import narwhals as nw
import numpy as np

from treecore_py.data.encoded import Encoded
from treecore_py.data.schema import LEVELLED, Column, Schema
from treecore_py.data.tables import decode, encode
from treecore_py.export.wording import DAY, SECOND, TIME_KINDS
from treecore_py.review.proof.audit import Audit
from treecore_py.review.proof.scores import Judge
from treecore_py.review.proof.space import Space

FRAME_LIBRARIES: tuple[Any, ...] = ("pandas", "polars", "pyarrow")
TRIES = 4  # pairs of each batch that are read back as a user's table
KEPT_FALL = 0.9  # of the original, in all


def confirm_rows(audit: Audit, judge: Judge, pairs: np.ndarray) -> tuple[str, Any] | None:
    """The moved column and the table of the pair that falls furthest, if it still falls as a user's table."""
    schema = judge.model.schema

    def falls(pairs: np.ndarray) -> np.ndarray:
        return judge.falls(Encoded(pairs.reshape(-1, pairs.shape[2]), 2 * len(pairs)))

    sizes = falls(pairs)
    for best in np.argsort(-sizes, kind="stable")[: min(TRIES, np.count_nonzero(sizes > 0))]:
        for pair in (_simplify(audit.space, pairs[best], audit.sampler.typical(), falls), pairs[best]):
            table = as_table(schema, pair)
            encoded = encode(schema, table)
            j = moved_column(audit, *encoded.to_matrix())
            if j is not None and judge.falls(encoded)[0] > 0:
                return schema.names[j], table
    return None


def moved_column(audit: Audit, before: np.ndarray, after: np.ndarray) -> int | None:
    """The one column in which two rows differ, provided that it goes its way between ordinary values."""
    moved = np.flatnonzero((before != after) & ~(np.isnan(before) & np.isnan(after)))
    if len(moved) != 1:
        return None
    j = int(moved[0])
    ordinary = not np.isin([before[j], after[j]], audit.space.columns[j].codes).any()
    return j if ordinary and np.sign(after[j] - before[j]) == audit.claim.main[j] else None


def _simplify(
    space: Space, pair: np.ndarray, typical: np.ndarray, falls: Callable[..., np.ndarray]
) -> np.ndarray:
    """The pair with rounder numbers and fewer gaps, wherever it then falls about as far."""
    least = KEPT_FALL * falls(pair[None])[0]
    used = np.zeros(len(typical), bool)
    used[space.key[(space.key >= 0) & (space.key < len(used))]] = True
    for sums in filter(None, (space.trees.sums, space.trees.slopes)):
        used[sums.column] = True
    pair = np.where(used, pair, typical)
    for j in np.flatnonzero(used).tolist():
        way = _way(pair[:, j])
        for rows in ([0], [1]) if way else ([0, 1],):
            value = pair[rows[0], j]
            gap = np.isnan(value) or value in space.columns[j].codes
            options = _rounder(space.columns[j], typical[j] if gap else value)
            trials = np.repeat(pair[None], len(options), axis=0)
            trials[:, rows, j] = options[:, None]
            trials = trials[_way(trials[:, :, j].T) == way]
            good = trials[falls(trials) >= least] if len(trials) else trials
            pair = good[0] if len(good) else pair
    return pair


def _way(values: np.ndarray) -> np.ndarray:
    """+1 where the second of two values is higher, -1 where it is lower, and otherwise 0."""
    return (values[1] > values[0]).astype(int) - (values[1] < values[0])


def _rounder(column: Column, value: float) -> np.ndarray:
    """Ordinary values near `value`, the roundest first."""
    if column.kind in TIME_KINDS:
        units = np.array([DAY] if column.kind == "date" else [DAY, 3600 * SECOND, SECOND, 1], np.float64)
        near = (np.floor(value / units)[:, None] + [0, 1, -1]) * units[:, None]
    elif column.kind == "number" and np.isfinite(value):
        lead = int(np.log10(abs(value))) if abs(value) > 1e-30 else 0
        near = np.array(
            [
                [float(f"{round(value / 10.0**power) + shift}e{power}") for shift in (0, -1, 1)]
                for power in range(lead - (lead > 0), lead - 16, -1)
            ]
        )
    else:
        near = np.array([value])
    return near[~np.isin(near, column.codes)]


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


def as_table(schema: Schema, rows: np.ndarray) -> Any:
    """An array if the model has no column names, and otherwise a frame."""
    cells = as_cells(schema.columns, rows)
    if schema.named:
        return as_frame(cells, schema.columns)
    table = np.array([list(values) for values in cells.values()], object).T
    numbers = all(value is None or isinstance(value, float | int) for value in table.flat)
    return table.astype(np.float64) if numbers else table
