"""Leaves that each hold a distribution of their own. `members.py` has those that point to training rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse

from treecore_py.distributions.grid import BLOCK_ROWS, Grid
from treecore_py.distributions.pieces import Pieces
from treecore_py.model.checks import check_array, require
from treecore_py.model.trees import offsets
from treecore_py.storage.registry import stored
from treecore_py.threads import runs

FINE_CELLS = 1000


class LeafStore:
    """What a model keeps of its leaves beside their means. Leaf i is row i of the flat model's values."""

    additive: ClassVar[bool] = True  # a predicted quantile is the mean of the leaves' quantiles

    def __len__(self) -> int:
        raise NotImplementedError

    def predict(self, leaves: np.ndarray, n_threads: int) -> Pieces:
        """From int32 (rows, trees). A tree with the leaf -1 has no say; every row has a tree that does."""
        raise NotImplementedError

    def quantiles(self, leaves: np.ndarray, levels: np.ndarray, n_threads: int) -> np.ndarray:
        """Those of `predict`, bit for bit, after one pass over all leaves. Only additive stores have it."""
        raise NotImplementedError

    def means(self) -> np.ndarray:
        raise NotImplementedError

    def comparable(self) -> tuple[np.ndarray, bool]:
        """Values by leaf whose means over the trees rise if the prediction does, and whether only then."""
        raise NotImplementedError

    def each(self, leaves: np.ndarray) -> Pieces:
        """The distribution of each of some leaves by itself."""
        return self.predict(leaves.astype(np.int32)[:, None], 1)

    def table(self, question: str, points: np.ndarray) -> np.ndarray:
        """(leaves, points): each leaf's "quantiles" or "probabilities"."""
        blocks = (self.each(np.arange(*block)).read() for block in runs(len(self), 8 * BLOCK_ROWS))
        return np.concatenate([getattr(block, question)(points) for block in blocks])


def mean_over_trees(values: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """The sum goes in the order of the trees, so that rounding keeps every order that `values` has."""
    voting = leaves >= 0
    counts = voting.sum(axis=1)
    votes = np.ones(counts.sum()), leaves[voting], offsets(counts)
    total = sparse.csr_array(votes, shape=(len(leaves), len(values))) @ values
    total /= counts[:, None]
    return total


@stored
@dataclass(frozen=True, eq=False)
class LeafPrototypes(LeafStore):
    """The leaves of a single tree, each at its own resolution."""

    pieces: Pieces

    def __len__(self) -> int:
        return len(self.pieces)

    def predict(self, leaves: np.ndarray, n_threads: int) -> Pieces:
        return self.pieces.take(leaves[:, 0])

    def quantiles(self, leaves: np.ndarray, levels: np.ndarray, n_threads: int) -> np.ndarray:
        return self.pieces.quantiles(levels, n_threads).take(leaves[:, 0], axis=0)

    def means(self) -> np.ndarray:
        return self.pieces.read().means()

    def comparable(self) -> tuple[np.ndarray, bool]:
        exact = Grid.exact(self.pieces, FINE_CELLS)
        return self.table("quantiles", (exact or Grid.fitting(self.pieces)).levels), exact is not None

    def check(self) -> None:
        require(isinstance(self.pieces, Pieces), "the leaves' distributions are missing")


@stored
@dataclass(frozen=True, eq=False)
class LeafQuantiles(LeafStore):
    """Each leaf as a vector on one grid: medians, and barycentres that were made monotone."""

    grid: Grid
    values: np.ndarray  # (leaves, grid.width), each row ascending

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def _quantum(self) -> float:
        """Differences of its multiples are exact, so interpolating between them keeps their order."""
        return float(np.spacing(max(-self.values[:, 0].min(), self.values[:, -1].max()))) * 2

    def predict(self, leaves: np.ndarray, n_threads: int) -> Pieces:
        vectors = mean_over_trees(self.values, leaves)
        if not self.grid.steps:
            vectors = np.rint(vectors / self._quantum) * self._quantum
        return self.grid.pieces(vectors)

    def quantiles(self, leaves: np.ndarray, levels: np.ndarray, n_threads: int) -> np.ndarray:
        grid, kept = self.grid.around(levels)
        coarse = LeafQuantiles(grid, self.values.take(kept, axis=1))
        return coarse.predict(leaves, n_threads).quantiles(levels, n_threads)

    def means(self) -> np.ndarray:
        return self.grid.pieces(self.values).read().means()

    def comparable(self) -> tuple[np.ndarray, bool]:
        return self.values, True

    def check(self) -> None:
        require(isinstance(self.grid, Grid), "the leaves' grid is missing")
        check_array(self.values, "the leaves' quantiles", np.float64, None, self.grid.width)


@stored
@dataclass(frozen=True, eq=False)
class LeafExceedances(LeafStore):
    """Each leaf as a histogram on fixed bins, in the form that constraints act on."""

    additive: ClassVar[bool] = False

    low: np.ndarray  # (bins,): the least training value in each
    high: np.ndarray
    values: np.ndarray  # (leaves, bins): column j is the probability of the j + 1 highest bins

    def __len__(self) -> int:
        return len(self.values)

    def predict(self, leaves: np.ndarray, n_threads: int) -> Pieces:
        level = np.ones((len(leaves), len(self.low)))
        level[:, :-1] -= mean_over_trees(self.values, leaves)[:, -2::-1].clip(0, 1)
        filled = np.diff(level, prepend=0) > 0
        bins = np.nonzero(filled)[1]
        return Pieces.packed(filled.sum(axis=1), level[filled], self.low[bins], self.high[bins])

    def means(self) -> np.ndarray:
        middles = (self.low + self.high) / 2
        return middles[0] + (self.values[:, :-1] * np.diff(middles)[::-1]).sum(axis=1)

    def comparable(self) -> tuple[np.ndarray, bool]:
        return self.values, True

    def check(self) -> None:
        check_array(self.low, "the bins' lows", np.float64, None)
        check_array(self.high, "the bins' highs", np.float64, len(self.low))
        check_array(self.values, "the leaves' probabilities", np.float64, None, len(self.low))
        require(len(self.low) and np.isfinite(self.values).all(), "the leaves' probabilities are missing")
