"""What runs on a Dask worker during boosting. It knows nothing of Dask."""

import math
import pickle
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from treecore.boost.remote import Replica
from treecore.boost.sums import rounded_sum
from treecore_py.boosting.grid import Grid
from treecore_py.boosting.losses import Loss
from treecore_py.boosting.shares import LocalShare, in_process
from treecore_py.data.encoded import Encoded
from treecore_py.growth.binning import Binning

LEVEL_MARGIN = 1e-6  # well above the rounding that `run_quantiles` allows for


class Piece(NamedTuple):
    """Rows `first:first + size` of the whole table. `encode` makes them from their partition."""

    first: int
    size: int
    encode: Callable[[Any], Encoded]


def positions_of(pieces: Sequence[Piece]) -> np.ndarray:
    return np.concatenate([np.arange(first, first + size, dtype=np.uint32) for first, size, _ in pieces])


class Follower:
    """One run on one worker's rows. Its nodes have numbers of their own, which the leader keeps track of."""

    def __init__(self, share: LocalShare) -> None:
        self.share, self.replica = share, Replica(share.rows)
        self.compute, self.quantise = share.compute, share.quantise
        self.split, self.histograms = self.replica.split, self.replica.histograms

    def start(self, seed: int, fraction: float) -> None:
        self.replica.plant()
        self.share.start(0, seed, fraction)

    def compute_ahead(self, output: int, settings: np.ndarray, grid: Grid, unit: float) -> tuple[Any, ...]:
        """The results of `compute` and `quantise`, and the root's histogram."""
        return self.compute(output, settings), self.quantise(grid, unit), self.histograms([0])[0]

    def add(self, values: np.ndarray, output: int) -> None:
        self.share.add(self.replica.nodes, values, output)

    def scores(self, output: int, rows: np.ndarray) -> np.ndarray:
        return self.share.scores[output, rows]

    def error_terms(self, loss: Loss) -> list[float]:
        """A few numbers whose exact sum is that of the held-out errors."""
        errors = self.share.errors(loss)
        terms = [rounded_sum(errors)]
        while terms[-1] and math.isfinite(terms[-1]):
            terms.append(rounded_sum(np.append(errors, np.negative(terms))))
        return terms

    def brackets(self, leaves: np.ndarray, output: int, level: float) -> np.ndarray:
        """Own quantiles either side of `level`, (2, leaves). The workers' extremes enclose the true one."""
        filled = self.share.lists.learning_spans()[1][leaves] > 0
        ends = np.full((2, len(leaves)), np.nan)
        for end, own in zip(ends, (level - LEVEL_MARGIN, level + LEVEL_MARGIN), strict=True):
            end[filled] = self.share.leaf_quantiles(leaves[filled], output, min(max(own, 0), 1))
        return ends

    def residuals_within(self, leaves: np.ndarray, output: int, brackets: np.ndarray) -> list[np.ndarray]:
        """Each leaf's distinct residuals and their weights, (2, values). Those outside count as infinite."""
        share, found = self.share, []
        for start, size, low, high in zip(*share.lists.learning_spans()[:, leaves], *brackets, strict=True):
            rows = share.room[0, start : start + size]
            residuals = share.y[rows] - share.scores[output, rows]
            weights = np.ones(size) if share.weights is None else share.weights[rows]
            below, above = residuals < low, residuals > high
            inside = ~(below | above)
            values, which = np.unique(residuals[inside], return_inverse=True)
            ends = [[-np.inf, np.inf], [weights @ below, weights @ above]]
            found.append(np.hstack([ends, [values, np.bincount(which, weights[inside])]]))
        return found


class Keeper:
    """Holds one worker's bin codes for the length of a fit, and a `Follower` for each run."""

    def __init__(self, *partitions: Any) -> None:
        self.partitions = partitions
        self.runs: dict[int, Follower] = {}
        self.stack = ExitStack()  # dropping it ends the team's threads

    def obey(self, message: bytes) -> Any:
        """Carry out a pickled list of (run or None, method, arguments), and return the last result."""
        for run, method, arguments in pickle.loads(message):
            result = getattr(self if run is None else self.runs[run], method)(*arguments)
        return result

    def load(
        self, binning: Binning, directions: np.ndarray, pieces: list[Piece], y: np.ndarray, n_threads: int
    ) -> None:
        def tables() -> Any:
            for piece, partition in zip(pieces, self.partitions, strict=True):
                table = piece.encode(partition)
                if table.n_rows != piece.size:
                    raise RuntimeError("a partition was computed again, and now has another number of rows")
                yield table

        self.place = self.stack.enter_context(in_process(binning, tables(), directions, y, n_threads))
        self.positions, self.partitions = positions_of(pieces), ()

    def begin(self, run: int, *arguments: Any) -> None:
        self.runs[run] = Follower(self.place(*arguments, self.positions))

    def end(self, run: int) -> None:
        del self.runs[run]
