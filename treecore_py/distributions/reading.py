"""Users' samples, histograms and long tables, checked and turned into pieces."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from treecore.distributions.arranging import accumulate, sort_rows
from treecore.linked.join import by_group, look_up
from treecore_py.data.frames import Frame, as_frame, read_cells
from treecore_py.distributions.pieces import LARGEST_VALUE, Pieces
from treecore_py.linked.joining import match_keys
from treecore_py.model.trees import offsets

Namer = Callable[[int], str]
Groups = tuple[np.ndarray, np.ndarray]  # as `match_keys` gives them

BY_POSITION: Namer = "row {}".format
UNSORTED = "unsorted edges; this one is below the one before it"


def numbers(values: Any, what: str) -> np.ndarray:
    """As float64, with NaN for gaps."""
    try:
        array = np.asanyarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"their type is {array.dtype}")
        return np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} must be numbers: {error}") from None


def ragged(rows: Any, what: str) -> tuple[np.ndarray, np.ndarray]:
    """The size of each row of a matrix or of a sequence of sequences, and all their numbers.

    The numbers are a view if they may be the user's own.
    """
    if isinstance(rows, dict):
        raise TypeError(f"{what} must be a sequence in the order of the rows, not a dict")
    if hasattr(rows, "__array__"):
        rows = np.asanyarray(rows)
        if rows.ndim == 2:
            return np.full(len(rows), rows.shape[1]), numbers(rows, what).ravel()
    rows = list(rows)
    if not all(type(row) is np.ndarray and row.ndim == 1 and row.dtype.kind in "if" for row in rows):
        rows = [numbers(row, f"the {what} of row {i}") for i, row in enumerate(rows)]
        for i, row in enumerate(rows):
            if row.ndim != 1:
                raise ValueError(f"the {what} of row {i} must be a flat sequence of numbers, not {row!r}")
    return np.fromiter(map(len, rows), np.int64, len(rows)), np.concatenate([np.zeros(0), *rows])


def _refuse_sizes(sizes: np.ndarray, expected: np.ndarray, what: str) -> None:
    if len(sizes) != len(expected):
        raise ValueError(f"there are {len(expected)} rows, but {what} for {len(sizes)}")
    for i in np.flatnonzero(sizes != expected)[:1]:
        raise ValueError(f"row {i} needs {expected[i]} {what}, but has {sizes[i]}")


def of_samples(arrays: Any, weights: Any) -> Pieces:
    sizes, values = ragged(arrays, "values")
    if weights is None:
        return _of_points(sizes, values.copy() if values.base is not None else values, BY_POSITION)
    counts, weights = ragged(weights, "weights")
    _refuse_sizes(counts, sizes, "weights")
    return _of_bins(sizes, values, values, weights, BY_POSITION)


def of_histograms(edges: Any, weights: Any) -> Pieces:
    sizes, mass = ragged(weights, "weights")
    flat = len(np.shape(edges)) == 1 if hasattr(edges, "shape") else True
    shared = flat and all(np.ndim(edge) == 0 for edge in edges)
    counts, edges = ragged([numbers(edges, "edges")] if shared else edges, "edges")
    start, first = offsets(sizes), offsets(counts)
    _refuse_sizes(counts.repeat(len(sizes)) if shared else counts, sizes + 1, "edges")
    _refuse_empty(sizes, BY_POSITION)
    _check_values(first, edges, BY_POSITION)
    rises = np.ones(len(edges) + 1, bool)
    rises[1:-1], rises[first] = edges[:-1] <= edges[1:], True
    _refuse(first, rises, UNSORTED, edges, BY_POSITION)
    first = np.zeros(len(sizes), np.int64) if shared else first[:-1]
    _check_mass(start, mass, BY_POSITION)
    return _with_mass(accumulate(start, mass, first, edges[:-1], edges[1:])[0], BY_POSITION)


def of_intervals(low: Any, high: Any) -> Pieces:
    low, high = numbers(low, "low"), numbers(high, "high")
    if low.ndim != 1 or low.shape != high.shape:
        raise ValueError(
            f"low and high need one number per row, but have shapes {low.shape} and {high.shape}"
        )
    return _of_bins(np.ones(len(low), np.int64), low.ravel(), high.ravel(), np.ones(len(low)), BY_POSITION)


def _column(frame: Frame, name: str) -> Any:
    if name not in frame.labels:
        raise ValueError(f"there is no column {name!r}; the columns are {frame.labels}")
    return frame.column(frame.labels.index(name))


def _wanted_keys(order: Any, names: list[str], single: bool) -> list[Any]:
    """A column for each name, from a table, a sequence of keys, or a sequence of tuples of keys."""
    if not isinstance(order, Mapping) and (frame := as_frame(order)) is not None:
        return [_column(frame, name) for name in names]
    if single:
        return [order]
    keys = list(order)
    if not all(isinstance(key, tuple) and len(key) == len(names) for key in keys):
        raise ValueError(f"order must be a table, or hold one tuple of {names} for each row")
    return [[key[j] for key in keys] for j in range(len(names))]


def _match_both(one: Groups, other: Groups) -> Groups:
    """The groups of the rows and lines that match in two keys."""
    size = len(one[0])
    known, keys = (
        np.where(b < 0, -1, a.astype(np.int64) * size + b) for a, b in zip(one, other, strict=True)
    )
    return np.where(known < 0, -1, look_up(known, known)), np.where(keys < 0, -1, look_up(known, keys))


def of_frame(table: Any, key: str | list[str], value: Any, weight: str | None, order: Any) -> Pieces:
    if (frame := as_frame(table)) is None:
        raise TypeError(f"frame must be a pandas, polars or Arrow table, not {type(table).__name__}")
    names = [key] if isinstance(key, str) else list(key)
    wanted = [read_cells(column) for column in _wanted_keys(order, names, isinstance(key, str))]
    matches = (
        match_keys(cells, read_cells(_column(frame, name)), (f"{name!r} in order", f"{name!r} in the frame"))
        for name, cells in zip(names, wanted, strict=True)
    )
    row_group, line_group = reduce(_match_both, matches)
    lines, start = by_group(line_group, len(row_group))
    # A group is numbered by its first row. A row with a missing key has none, and is refused as empty.
    leaders = np.flatnonzero((row_group < 0) | (row_group == np.arange(len(row_group))))

    def name(i: int) -> str:
        parts = tuple(next(iter(cells.take(leaders[i : i + 1]).distinct()[0]), None) for cells in wanted)
        return f"the row with key {parts[0] if isinstance(key, str) else parts!r}"

    def read(column: str) -> np.ndarray:
        return numbers(_column(frame, column), f"the values of column {column!r}").take(lines)

    sizes = np.diff(start)[leaders]
    low, high = [read(value)] * 2 if isinstance(value, str) else map(read, value)
    if low is high and weight is None:
        pieces = _of_points(sizes, low, name)
    else:
        pieces = _of_bins(sizes, low, high, np.ones(len(low)) if weight is None else read(weight), name)
    return pieces.take(np.searchsorted(leaders, row_group))


def _refuse(start: np.ndarray, good: np.ndarray, fault: str, shown: np.ndarray, name: Namer) -> None:
    if not good.all():
        at = good.argmin()
        raise ValueError(f"{name(int(np.searchsorted(start[1:], at, 'right')))} has {fault}: {shown[at]}")


def _refuse_empty(sizes: np.ndarray, name: Namer) -> None:
    if not sizes.all():
        raise ValueError(f"{name(int(sizes.argmin()))} is empty")


def _check_values(start: np.ndarray, values: np.ndarray, name: Namer) -> None:
    if not -LARGEST_VALUE <= values.min(initial=0) <= values.max(initial=0) <= LARGEST_VALUE:
        fault = f"a value that is missing, infinite or beyond {LARGEST_VALUE}"
        _refuse(start, np.abs(values) <= LARGEST_VALUE, fault, values, name)


def _check_mass(start: np.ndarray, mass: np.ndarray, name: Namer) -> None:
    if not 0 <= mass.min(initial=0) <= mass.max(initial=0) < np.inf:
        _refuse(
            start, (mass >= 0) & (mass < np.inf), "a weight that is negative, missing or infinite", mass, name
        )


def _with_mass(arrays: tuple[np.ndarray, ...], name: Namer) -> Pieces:
    if not arrays[0].all():
        raise ValueError(f"{name(int(arrays[0].argmin()))} has no mass: all of its weights are 0")
    return Pieces.packed(*arrays)


def _of_points(sizes: np.ndarray, values: np.ndarray, name: Namer) -> Pieces:
    """Samples with no weights, which are sorted where they stand. Those of one size share their levels."""
    start = offsets(sizes)
    _refuse_empty(sizes, name)
    _check_values(start, values, name)
    sort_rows(values, start)
    distinct, which = np.unique(sizes, return_inverse=True)
    first, levels = offsets(distinct), np.empty(distinct.sum())
    for at, size in zip(first.tolist(), distinct.tolist(), strict=False):
        np.divide(np.arange(1.0, size + 1), size, out=levels[at : at + size])
    return Pieces(np.column_stack([first[which], start[:-1], sizes]), levels, values, values)


def _of_bins(sizes: np.ndarray, low: np.ndarray, high: np.ndarray, mass: np.ndarray, name: Namer) -> Pieces:
    """Rows of `sizes` bins each, in any order within a row. For samples, `high` is `low` itself."""
    start = offsets(sizes)
    _refuse_empty(sizes, name)
    _check_values(start, low, name)
    if high is not low:
        _check_values(start, high, name)
        _refuse(start, low <= high, UNSORTED, high, name)
    _check_mass(start, mass, name)
    arrays, disordered = accumulate(start, mass, start[:-1], low, high)
    if disordered >= 0:
        order = _ascending(start, low, high)
        low, high = [low[order]] * 2 if high is low else (low[order], high[order])
        arrays, disordered = accumulate(start, mass[order], start[:-1], low, high)
    if disordered >= 0:
        raise ValueError(f"{name(disordered)} has bins that overlap")
    return _with_mass(arrays, name)


def _ascending(start: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The order that sorts each row. Rows of one size form a matrix, which NumPy sorts in one call."""
    sizes, order = np.diff(start), np.empty(len(low), np.intp)
    by_size = np.argsort(sizes, kind="stable")
    for rows in np.split(by_size, np.flatnonzero(np.diff(sizes[by_size])) + 1):
        at = start[rows, None] + np.arange(sizes[rows[0]])
        order[at] = at[:, :1] + (np.argsort(low[at]) if low is high else np.lexsort((high[at], low[at])))
    return order
