"""From a pair of encoded rows to a counterexample that a person can read."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

from treecore_py.data.schema import LEVELLED, Column, Schema
from treecore_py.data.tables import decode
from treecore_py.export.wording import DAY, SECOND, TIME_KINDS
from treecore_py.review.proof.space import Space

KEPT_FALL = 0.9  # of the original, in all


def simplify(space: Space, pair: np.ndarray, typical: np.ndarray, falls: Callable[..., np.ndarray]) -> np.ndarray:
    """The pair with rounder numbers and fewer gaps, wherever it then falls about as far."""
    least = KEPT_FALL * falls(pair[None])[0]
    used = np.zeros(len(typical), bool)
    used[space.key[(space.key >= 0) & (space.key < len(used))]] = True
    for sums in filter(None, (space.trees.sums, space.trees.slopes)):
        used[sums.column] = True
    pair = np.where(used, pair, typical)
    for j in np.flatnonzero(used):
        moved = pair[0, j] < pair[1, j] or pair[0, j] > pair[1, j]
        for rows in (0, 1) if moved else (slice(None),):
            value = np.ravel(pair[rows, j])[0]
            gap = np.isnan(value) or value in space.columns[j].codes
            options = _rounder(space.columns[j], typical[j] if gap else value)
            if moved:  # the step must keep its direction
                options = options[np.sign(options - pair[1 - rows, j]) == np.sign(value - pair[1 - rows, j])]
            trials = np.repeat(pair[None], len(options), axis=0)
            trials[:, rows, j] = options if moved else options[:, None]
            good = np.flatnonzero(falls(trials) >= least) if len(trials) else ()
            pair = trials[good[0]] if len(good) else pair
    return pair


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


def as_table(schema: Schema, rows: np.ndarray) -> Any:
    """An array if the model has no column names. Otherwise a pandas frame or, without pandas, a dict."""
    cells = {
        column.name: values if column.kind == "number" else decode(column, values)
        for column, values in zip(schema.columns, rows.T, strict=True)
    }
    if not schema.named:
        table = np.array([list(values) for values in cells.values()], object).T
        numbers = all(value is None or isinstance(value, float | int) for value in table.flat)
        return table.astype(np.float64) if numbers else table
    if not find_spec("pandas"):
        return cells
    import pandas as pd

    for column in schema.columns:
        if column.kind in LEVELLED:
            cells[column.name] = pd.Categorical(cells[column.name], column.levels, column.kind == "ordered")
    return pd.DataFrame(cells)
