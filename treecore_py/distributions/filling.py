"""Filling the leaves of grown trees with distributions."""

from collections.abc import Callable, Sequence

import numpy as np

from treecore.runs import run_classes, run_means, run_quantiles
from treecore_py.distributions.grid import Grid, tapered
from treecore_py.distributions.leaves import (
    FINE_CELLS,
    LeafExceedances,
    LeafPrototypes,
    LeafQuantiles,
    LeafStore,
)
from treecore_py.distributions.members import Members
from treecore_py.distributions.pieces import Pieces, positions
from treecore_py.growth.targets import Runs
from treecore_py.model.trees import offsets

EQUAL_BINS = 64
Projection = Callable[[np.ndarray], np.ndarray]  # makes a table with a row for each leaf monotone


class Filler:
    """Threads call `part` on batches of trees, and `finish` joins the results in order."""

    def part(self, leaves: Runs, project: Projection) -> object:
        raise NotImplementedError

    def finish(self, parts: Sequence) -> LeafStore:
        raise NotImplementedError


class WithMembers(Filler):
    """A leaf lists its rows once each, however often they were drawn."""

    def __init__(self, weights: np.ndarray, store: Callable[[Members], LeafStore]) -> None:
        self.weights, self.store = weights, store

    def part(self, leaves: Runs, project: Projection) -> tuple[np.ndarray, np.ndarray]:
        return leaves.size, leaves.rows[positions(leaves.start, leaves.size)]

    def finish(self, parts: Sequence) -> LeafStore:
        sizes, rows = map(np.concatenate, zip(*parts, strict=True))
        return self.store(Members(offsets(sizes), rows, self.weights))


class WithQuantiles(Filler):
    """A leaf is the mean or the median of its rows at each level of a grid."""

    def __init__(self, y: Pieces, grid: Grid, medians: bool) -> None:
        self.grid, self.vectors, self.medians = grid, grid.vectors(y), medians

    def part(self, leaves: Runs, project: Projection) -> np.ndarray:
        values = (
            run_quantiles(*leaves, self.vectors, 0.5) if self.medians else run_means(*leaves, self.vectors)
        )
        # A running maximum undoes any crossing by rounding, and keeps the order between leaves.
        return np.maximum.accumulate(project(values), axis=1)

    def finish(self, parts: Sequence) -> LeafQuantiles:
        return LeafQuantiles(self.grid, np.concatenate(parts))


class WithExceedances(Filler):
    """A leaf is a histogram of its rows' numbers, on bins that all leaves share."""

    def __init__(self, y: np.ndarray) -> None:
        self.low, self.high = _bins(y)
        self.from_top = (len(self.high) - 1 - np.searchsorted(self.high, y)).astype(np.int32)

    def part(self, leaves: Runs, project: Projection) -> np.ndarray:
        tails = np.cumsum(run_classes(*leaves, self.from_top, len(self.low)), axis=1)
        return np.maximum.accumulate(project(tails / tails[:, -1:]), axis=1)

    def finish(self, parts: Sequence) -> LeafExceedances:
        return LeafExceedances(self.low, self.high, np.concatenate(parts))


def _bins(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest value in each bin. Bins hold equal counts, but for tails and common values."""
    values, counts = np.unique(y, return_counts=True)
    ends = tapered(np.arange(1, EQUAL_BINS) / EQUAL_BINS, 1 / len(y), 1 / len(y))
    if len(values) <= len(ends):
        return values, values
    common = np.flatnonzero(counts > len(y) / EQUAL_BINS)
    last = np.searchsorted(np.cumsum(counts) / len(y), ends)
    last = np.unique(np.concatenate([last, common, common - 1, [0, len(values) - 2]]).clip(0))
    return values[np.append(0, last[:-1] + 1)], values[last]


def runs_by_leaf(leaf: np.ndarray, weights: np.ndarray) -> Runs:
    """From each training row's leaf."""
    rows, sizes = np.argsort(leaf, kind="stable").astype(np.uint32), np.bincount(leaf)
    return Runs(offsets(sizes)[:-1], sizes, rows, weights[rows])


def exact_barycentres(y: Pieces, leaves: Runs, weights: np.ndarray, n_threads: int) -> LeafPrototypes:
    """A barycentre can have as many pieces as all its rows together: a very long one goes on a grid."""
    pieces = y.barycentres(offsets(leaves.size), leaves.rows, weights, n_threads)
    longest_row = np.maximum.reduceat(y.sizes[leaves.rows], leaves.start)
    long = np.flatnonzero(pieces.sizes > np.maximum(longest_row, FINE_CELLS))
    if len(long):
        grid = Grid.fitting(pieces.take(long), FINE_CELLS)
        pieces = pieces.replaced(long, grid.pieces(grid.vectors(pieces.take(long)))).compact()
    return LeafPrototypes(pieces.sharing_levels())


def medians(y: Pieces, leaves: Runs) -> LeafPrototypes:
    """On a grid, except that a leaf of one row is that row."""
    grid, shared = Grid.fitting(y), np.flatnonzero(leaves.size > 1)
    several = leaves._replace(start=leaves.start[shared], size=leaves.size[shared])
    vectors = WithQuantiles(y, grid, medians=True).part(several, np.asarray)
    return LeafPrototypes(y.take(leaves.rows[leaves.start]).replaced(shared, grid.pieces(vectors)).compact())
