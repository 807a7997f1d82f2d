"""A forest's leaves as lists of training rows, which take far less room than a distribution for each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from treecore.distributions.neighbours import Neighbours
from treecore_py.distributions.grid import BLOCK_ROWS, CELLS, Grid, centred, tapered
from treecore_py.distributions.leaves import LeafStore
from treecore_py.distributions.pieces import Pieces, positions
from treecore_py.model.checks import check_array, check_indices, check_offsets, require
from treecore_py.model.trees import offsets
from treecore_py.storage.registry import stored
from treecore_py.threads import map_threads, runs

# A larger leaf is replaced by a summary, so that the cost of a prediction does not grow with the rows.
MOST_DISTRIBUTIONS = 128
MOST_NUMBERS = 256
MIXTURE_ENDS = tapered(centred(CELLS), 1e-4, 1e-4)
COMPARED_THRESHOLDS = 32


@stored
@dataclass(frozen=True, eq=False)
class Members:
    """Leaf i holds `sources[start[i]:start[i + 1]]`: training rows, or parts of a large leaf's summary."""

    start: np.ndarray  # int64 (leaves + 1,)
    sources: np.ndarray  # uint32
    weights: np.ndarray  # by source, positive

    def __len__(self) -> int:
        return len(self.start) - 1

    def larger_than(self, most: int) -> np.ndarray:
        return np.flatnonzero(np.diff(self.start) > most)

    def summarised(self, leaves: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> Self:
        """With each of `leaves` holding `sizes` new sources instead, which are numbered after the old."""
        if not len(leaves):
            return self
        first, counts = self.start[:-1].copy(), np.diff(self.start)
        first[leaves], counts[leaves] = len(self.sources) + offsets(sizes)[:-1], sizes
        sources = np.append(self.sources, len(self.weights) + np.arange(len(weights), dtype=np.uint32))
        return type(self)(
            offsets(counts), sources[positions(first, counts)], np.append(self.weights, weights)
        )

    def in_use(self) -> np.ndarray:
        used = np.zeros(len(self.weights), bool)
        used[self.sources] = True
        return np.flatnonzero(used)

    def renumbered(self, kept: np.ndarray) -> Self:
        """With source `kept[i]` as source i. All that are in use are kept."""
        number = np.zeros(len(self.weights), np.uint32)
        number[kept] = np.arange(len(kept))
        return type(self)(self.start, number[self.sources], self.weights[kept])

    def means(self, values: np.ndarray) -> np.ndarray:
        return Neighbours(self).leaf_means(values)

    def vote(self, job: Callable[[Neighbours, slice], None], n_rows: int, n_threads: int) -> None:
        """Do `job` on each block of the rows."""
        step = max(BLOCK_ROWS, min(n_rows // (4 * n_threads), 8 * BLOCK_ROWS))
        map_threads(lambda rows: job(Neighbours(self), slice(*rows)), runs(n_rows, step), n_threads)

    def check(self) -> None:
        check_array(self.weights, "the members' weights", np.float64, None)
        check_array(self.sources, "the leaves' members", np.uint32, None)
        check_offsets(self.start, "the leaves' offsets", len(self.sources))
        check_indices(self.sources, "a member of a leaf", len(self.weights))
        require(np.diff(self.start).all(), "a leaf has no members")
        require(((self.weights > 0) & (self.weights < 1e100)).all(), "a member's weight is not positive")


def _split(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Ascending rows as `low + scale * shape`, so that single precision is relative to a row's own range."""
    low = vectors[:, 0]
    scale = np.ldexp(1.0, np.frexp(vectors[:, -1] - low)[1])
    return low, scale, ((vectors - low[:, None]) / scale[:, None]).astype(np.float32)


@stored
@dataclass(frozen=True, eq=False)
class LeafBarycentres(LeafStore):
    """A leaf is the barycentre of its members. Source i is `low[i] + scale[i] * shape[i]` on the grid."""

    members: Members
    grid: Grid
    low: np.ndarray
    scale: np.ndarray
    shape: np.ndarray  # float32 (sources, grid.width)

    @classmethod
    def of(cls, members: Members, y: Pieces, grid: Grid, n_threads: int) -> Self:
        table: list[np.ndarray] = [*np.empty((2, len(y))), np.empty((len(y), grid.width), np.float32)]

        def write(rows: slice, vectors: np.ndarray) -> None:
            table[0][rows], table[1][rows], table[2][rows] = _split(vectors)

        grid.map_blocks(write, y, n_threads)
        large = members.larger_than(MOST_DISTRIBUTIONS)
        if not len(large):
            return cls(members, grid, *table)
        pooled = cls(members, grid, *table)._vectors(large.astype(np.int32)[:, None], n_threads)
        members = members.summarised(large, np.ones(len(large), np.int64), np.ones(len(large)))
        kept = members.in_use()
        parts = (np.concatenate(pair)[kept] for pair in zip(table, _split(pooled), strict=True))
        return cls(members.renumbered(kept), grid, *parts)

    def __len__(self) -> int:
        return len(self.members)

    def _vectors(self, leaves: np.ndarray, n_threads: int) -> np.ndarray:
        table, out = (self.low, self.scale, self.shape), np.zeros((len(leaves), self.grid.width))
        self.members.vote(lambda n, rows: n.barycentres(leaves[rows], *table, out[rows]), len(out), n_threads)
        return out

    def predict(self, leaves: np.ndarray, n_threads: int) -> Pieces:
        order = np.argsort(leaves[:, 0])  # rows of one leaf share neighbours, which then stay in the cache
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
        return self.grid.pieces(self._vectors(leaves.take(order, axis=0), n_threads)).take(place)

    def quantiles(self, leaves: np.ndarray, levels: np.ndarray, n_threads: int) -> np.ndarray:
        grid, kept = self.grid.around(levels)
        coarse = replace(self, grid=grid, shape=self.shape.take(kept, axis=1))
        return coarse.predict(leaves, n_threads).quantiles(levels, n_threads)

    def means(self) -> np.ndarray:
        return self.members.means(self.low + self.scale * np.einsum("ij,j", self.shape, self.grid.shares))

    def comparable(self) -> tuple[np.ndarray, bool]:
        return self.table("quantiles", self.grid.levels), True

    def check(self) -> None:
        require(isinstance(self.members, Members) and isinstance(self.grid, Grid), "the leaves are missing")
        n_sources = len(self.members.weights)
        check_array(self.low, "the members' lows", np.float64, n_sources)
        check_array(self.scale, "the members' scales", np.float64, n_sources)
        check_array(self.shape, "the members' shapes", np.float32, n_sources, self.grid.width)


@stored
@dataclass(frozen=True, eq=False)
class LeafMixtures(LeafStore):
    """A leaf is the sample of its members' numbers, and a prediction is the mixture of the leaves."""

    additive: ClassVar[bool] = False

    members: Members
    values: np.ndarray  # by source, ascending

    @classmethod
    def of(cls, members: Members, y: np.ndarray, n_threads: int) -> Self:
        order = np.argsort(y, kind="stable")
        whole = cls(members.renumbered(order), y[order])
        large = members.larger_than(MOST_NUMBERS)
        if not len(large):
            return whole
        pooled = whole.predict(large.astype(np.int32)[:, None], n_threads).compact()
        mass = np.diff(pooled.level, prepend=0)
        mass[pooled.index[:, 0]] = pooled.level[pooled.index[:, 0]]
        members = whole.members.summarised(large, pooled.sizes, np.maximum(mass, np.finfo(float).tiny))
        values, kept = np.append(whole.values, pooled.low), members.in_use()
        kept = kept[np.argsort(values[kept], kind="stable")]
        return cls(members.renumbered(kept), values[kept])

    def __len__(self) -> int:
        return len(self.members)

    def predict(self, leaves: np.ndarray, n_threads: int) -> Pieces:
        room = Neighbours(self.members).count_members(leaves, len(MIXTURE_ENDS))
        levels, values = np.zeros((2, room.sum()))
        pieces = Pieces.packed(room, levels, values, values)

        def write(neighbours: Neighbours, rows: slice) -> None:
            neighbours.mixtures(leaves[rows], self.values, MIXTURE_ENDS, pieces.index[rows], levels, values)

        self.members.vote(write, len(leaves), n_threads)
        return pieces

    def means(self) -> np.ndarray:
        return self.members.means(self.values)

    def comparable(self) -> tuple[np.ndarray, bool]:
        thresholds = np.unique(self.values)
        complete = len(thresholds) <= COMPARED_THRESHOLDS
        if not complete:
            thresholds = np.unique(np.quantile(self.values, centred(COMPARED_THRESHOLDS), method="lower"))
        return 1 - self.table("probabilities", thresholds), complete

    def check(self) -> None:
        require(isinstance(self.members, Members), "the leaves are missing")
        check_array(self.values, "the members' values", np.float64, len(self.members.weights))
        require((self.values[:-1] <= self.values[1:]).all(), "the members' values are not ascending")
