"""The thresholds and levels that conditions may use. They depend on a column's values, not on their order."""

import numpy as np

from treecore.linked.rules import OTHER
from treecore_py.data.schema import DAY, SECOND, TIME_KINDS, Column

BINS = 128
TIME_STEPS = np.array([1, 1000, SECOND, 60 * SECOND, 3600 * SECOND, DAY], np.float64)
WINDOWS = np.array(
    [DAY // 24, *(DAY * days for days in (1, 2, 3, 7, 14, 30, 60, 90, 180, 365, 730))], np.float64
)


def choose_cuts(column: Column, values: np.ndarray) -> np.ndarray:
    """A category's commonest levels, or about `BINS` thresholds that part the values evenly. Ascending."""
    if column.kind == "category":
        counts = np.bincount(values[values == values].astype(np.intp))
        return np.sort(np.argsort(-counts, kind="stable")[:OTHER]).astype(np.float64)
    ordered = np.sort(values[~np.isin(values, column.codes)] if column.codes else values)
    ordered = ordered[: np.searchsorted(ordered, ordered.dtype.type(np.nan))]
    rises = ordered[1:] != ordered[:-1]
    if np.count_nonzero(rises) < BINS:
        cuts = ordered[1:][rises].astype(np.float64)
    else:
        marks = ordered[(np.arange(1, 2 * BINS, 2) * len(ordered)) // (2 * BINS)].astype(np.float64)
        cuts = np.unique(np.append(_roundest(column, marks[:-1], marks[1:]), ordered[rises.argmax() + 1]))
        cuts = cuts[cuts > ordered[0]]
    return cuts[np.isfinite(cuts)] + 0.0


def choose_age_cuts(column: Column, ages: np.ndarray) -> np.ndarray:
    """The same, with the windows that people use, since recent rows are few and matter most."""
    cuts = choose_cuts(column, ages)
    if column.kind != "duration" or not len(cuts):
        return cuts
    return np.union1d(cuts, WINDOWS[(ages.min() < WINDOWS) & (cuts[-1] > WINDOWS)])


def _roundest(column: Column, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A number with few digits above each `low` and at or below its `high`."""
    with np.errstate(all="ignore"):
        if column.kind in TIME_KINDS:
            step = TIME_STEPS[np.searchsorted(TIME_STEPS[1:], high - low, "right")]
            short = np.floor(high / step) * step
        else:
            digits = -np.floor(np.log10(high - low))
            scale = 10.0 ** np.abs(digits)
            short = np.where(digits > 0, np.floor(high * scale) / scale, np.floor(high / scale) * scale)
    return np.where((low < short) & (short <= high), short, high)
