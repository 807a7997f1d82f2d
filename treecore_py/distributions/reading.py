"""Users' samples, histograms and long tables, checked and turned into pieces."""

from collections.abc import Callable
from typing import Any

import narwhals as nw
import numpy as np

from treecore_py.distributions.pieces import LARGEST_VALUE, Pieces
from treecore_py.model.trees import offsets

Namer = Callable[[int], str]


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
    """The size of each row of a matrix or of a sequence of sequences, and all their numbers."""
    if isinstance(rows, dict):
        raise TypeError(f"{what} must be a sequence in the order of the rows, not a dict")
    if hasattr(rows, "__array__"):
        rows = np.asanyarray(rows)
        if rows.ndim == 2:
            return np.full(len(rows), rows.shape[1]), numbers(rows, what).ravel()
    arrays = [
        row if type(row) is np.ndarray and row.dtype.kind in "if" else numbers(row, f"the {what} of row {i}")
        for i, row in enumerate(rows)
    ]
    for i, array in enumerate(arrays):
        if array.ndim != 1:
            raise ValueError(f"the {what} of row {i} must be a flat sequence of numbers, not {array!r}")
    return np.array([len(array) for array in arrays], np.int64), np.concatenate([np.zeros(0), *arrays])


def _refuse_sizes(sizes: np.ndarray, expected: np.ndarray, what: str) -> None:
    if len(sizes) != len(expected):
        raise ValueError(f"there are {len(expected)} rows, but {what} for {len(sizes)}")
    for i in np.flatnonzero(sizes != expected)[:1]:
        raise ValueError(f"row {i} needs {expected[i]} {what}, but has {sizes[i]}")


def of_samples(arrays: Any, weights: Any) -> Pieces:
    sizes, values = ragged(arrays, "values")
    if weights is not None:
        counts, weights = ragged(weights, "weights")
        _refuse_sizes(counts, sizes, "weights")
    return of_bins(sizes, values, values, weights)


def of_histograms(edges: Any, weights: Any) -> Pieces:
    sizes, mass = ragged(weights, "weights")
    shared = len(np.shape(edges)) == 1 if hasattr(edges, "shape") else True
    if shared and all(np.ndim(edge) == 0 for edge in edges):
        edges = np.tile(numbers(edges, "edges"), (len(sizes), 1))
    counts, edges = ragged(edges, "edges")
    _refuse_sizes(counts, sizes + 1, "edges")
    start = offsets(counts)
    return of_bins(sizes, np.delete(edges, start[1:] - 1), np.delete(edges, start[:-1]), mass)


def of_intervals(low: Any, high: Any) -> Pieces:
    low, high = numbers(low, "low"), numbers(high, "high")
    if low.ndim != 1 or low.shape != high.shape:
        raise ValueError(
            f"low and high need one number per row, but have shapes {low.shape} and {high.shape}"
        )
    return of_bins(np.ones(len(low), np.int64), low, high, None)


def _column(frame: nw.DataFrame, name: str) -> nw.Series:
    if name not in frame.columns:
        raise ValueError(f"there is no column {name!r}; the columns are {frame.columns}")
    return frame.get_column(name)


def _keys(table: Any, key: str | list[str]) -> list[Any]:
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return table.to_pylist() if hasattr(table, "to_pylist") else list(table)
    if isinstance(key, str):
        return _column(frame, key).to_list()
    return list(zip(*(_column(frame, name).to_list() for name in key), strict=True))


def of_frame(table: Any, key: str | list[str], value: Any, weight: str | None, order: Any) -> Pieces:
    frame, wanted = nw.from_native(table, eager_only=True), _keys(order, key)
    distinct = list(dict.fromkeys(wanted))
    place = {one: i for i, one in enumerate(distinct) if one is not None}
    group = np.array([place.get(one, -1) for one in _keys(table, key)], np.int64)
    lines = np.argsort(group, kind="stable")[np.count_nonzero(group < 0) :]

    def read(name: str) -> np.ndarray:
        return numbers(_column(frame, name).to_numpy(), f"the values of column {name!r}")[lines]

    low, high = [read(value)] * 2 if isinstance(value, str) else map(read, value)
    sizes = np.bincount(group[lines], minlength=len(distinct))
    mass = None if weight is None else read(weight)
    pieces = of_bins(sizes, low, high, mass, lambda i: f"the row with key {distinct[i]!r}")
    return pieces.take(np.array([place[one] for one in wanted], np.int64))


def _check(
    sizes: np.ndarray, low: np.ndarray, high: np.ndarray, mass: np.ndarray | None, name: Namer
) -> None:
    def refuse(good: np.ndarray, fault: str, shown: np.ndarray) -> None:
        if not good.all():
            at = good.argmin()
            row = int(np.searchsorted(np.cumsum(sizes), at, "right"))
            raise ValueError(f"{name(row)} has {fault}: {shown[at]}")

    for i in np.flatnonzero(sizes == 0)[:1]:
        raise ValueError(f"{name(i)} is empty")
    for values in [low] if low is high else [low, high]:
        fault = f"a value that is missing, infinite or beyond {LARGEST_VALUE}"
        refuse((values >= -LARGEST_VALUE) & (values <= LARGEST_VALUE), fault, values)
    refuse(low <= high, "unsorted edges; this one is below the one before it", high)
    if mass is not None:
        refuse((mass >= 0) & (mass < np.inf), "a weight that is negative, missing or infinite", mass)


def of_bins(
    sizes: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    mass: np.ndarray | None,
    name: Namer = "row {}".format,
) -> Pieces:
    """Rows of `sizes` bins each, in any order within a row. For samples, `high` is `low` itself."""
    _check(sizes, low, high, mass, name)
    if mass is not None and not mass.all():
        kept = mass > 0
        sizes = np.add.reduceat(kept, offsets(sizes)[:-1], dtype=np.int64)
        for i in np.flatnonzero(sizes == 0)[:1]:
            raise ValueError(f"{name(i)} has no mass: all of its weights are 0")
        low, high = [low[kept]] * 2 if low is high else (low[kept], high[kept])
        mass = mass[kept]
    if not len(sizes):
        return Pieces.packed(sizes, low, low, high)

    # Rows of one size form a matrix, which NumPy sorts and sums far faster than ragged rows.
    first, by_size = offsets(sizes), np.argsort(sizes, kind="stable")
    parts = []
    for rows in np.split(by_size, np.flatnonzero(np.diff(sizes[by_size])) + 1):
        at = first[rows, None] + np.arange(sizes[rows[0]])
        if low is high and mass is None:
            parts.append(_of_matrix(np.sort(low[at], axis=1)))
            continue
        order = np.argsort(low[at], axis=1) if low is high else np.lexsort((high[at], low[at]))
        at = np.take_along_axis(at, order, axis=1)
        lows, highs = low[at], high[at]
        for i in rows[(highs[:, :-1] > lows[:, 1:]).any(axis=1)][:1]:
            raise ValueError(f"{name(i)} has bins that overlap")
        levels = _levels(np.ones(at.shape) if mass is None else mass[at])
        parts.append(Pieces.packed(sizes[rows], levels.ravel(), lows.ravel(), highs.ravel()))
    return Pieces.join(parts).take(np.argsort(by_size))


def _of_matrix(values: np.ndarray) -> Pieces:
    size = values.shape[1]
    return Pieces.on_levels(np.arange(1, size + 1) / size, values)


def _levels(mass: np.ndarray) -> np.ndarray:
    # Scaling by a power of two is exact, so equal fractions of whole counts give equal levels.
    total = np.cumsum(np.ldexp(mass, -np.frexp(mass.max(axis=1, keepdims=True))[1]), axis=1)
    return total / total[:, -1:]
