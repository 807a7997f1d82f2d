"""The work of a run that is done row by row: by one process for all rows, or by each worker for its share."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from treecore.boost.gradients import Gradients
from treecore.boost.histograms import HistogramSplitter
from treecore.boost.lists import SPARE_ROWS, RowLists
from treecore.boost.local import LocalRows
from treecore.boost.sums import rounded_sum
from treecore.codes import Codes
from treecore.nodes import Nodes
from treecore.runs import run_quantiles
from treecore.team import Team
from treecore_py.boosting.grid import Grid
from treecore_py.boosting.losses import Loss
from treecore_py.data.encoded import Encoded
from treecore_py.growth.binning import Binning
from treecore_py.growth.limits import Limits
from treecore_py.threads import team_of

MIN_LEAF_HESSIAN = 1e-3
CELLS_PER_THREAD = 60_000  # each column counts as 400 rows more, for its scans
MOST_THREADS = 64  # each has a histogram of its own to merge
MOST_TRANSPOSED_COLUMNS = 100  # past this, parting rows is too small a share of the work to pay for the copy


class HeldOut(NamedTuple):
    """The ascending rows that a run is judged on."""

    rows: np.ndarray
    weights: np.ndarray


class Share(Protocol):
    """The rows of one run, wherever they are. No result depends on how they are divided."""

    scores: np.ndarray  # (outputs, rows)

    def splitter(self, limits: Limits, groups: np.ndarray | None) -> HistogramSplitter: ...
    def compute(self, output: int, settings: np.ndarray) -> tuple[float, float]: ...
    def quantise(self, grid: Grid, unit: float) -> tuple[int, int, int]: ...

    def start(self, root: int, seed: int, fraction: float) -> None:
        """Begin a tree on a random `fraction` of the rows."""

    def leaf_quantiles(self, leaves: np.ndarray, output: int, level: float) -> np.ndarray:
        """A quantile of the residuals in each of `leaves`, which count from the root and have rows."""

    def add(self, nodes: Nodes, values: np.ndarray, output: int) -> None:
        """Add the tree's leaf `values` (nodes, 1) to the scores."""

    def total_error(self, loss: Loss) -> float:
        """The weighted loss of the held-out rows."""


Place = Callable[[Loss, np.ndarray | None, HeldOut | None], Share]  # starts a run with these weights


class LocalShare:
    """A `Share` in this process. Row i draws as row `positions[i]` of the whole table, if those are given."""

    def __init__(
        self,
        codes: Codes,
        y: np.ndarray,
        team: Team,
        loss: Loss,
        weights: np.ndarray | None,
        held_out: HeldOut | None,
        positions: np.ndarray | None = None,
    ) -> None:
        self.codes, self.y, self.team, self.weights, self.held_out = codes, y, team, weights, held_out
        self.scores = np.repeat(loss.baseline[:, None], len(y), axis=1)
        self.slopes = np.empty((len(y), 2))
        normalisers = np.empty(len(y)) if loss.kernel == "softmax" else None
        gradients = Gradients(loss.kernel, y, weights, self.scores, self.slopes, normalisers, team)
        self.room = np.zeros((2, len(y) + SPARE_ROWS), np.uint32)
        self.lists = RowLists(codes, weights, self.room, positions, team)
        self.rows = LocalRows(codes, self.lists, gradients)
        self.compute, self.quantise, self.start = gradients.compute, gradients.quantise, self.lists.start

    def splitter(self, limits: Limits, groups: np.ndarray | None) -> HistogramSplitter:
        return HistogramSplitter(self.rows, limits, MIN_LEAF_HESSIAN, groups)

    def residual_quantiles(
        self, output: int, level: float, start: np.ndarray, size: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        residuals = (self.y - self.scores[output])[:, None]
        weights = None if self.weights is None else self.weights[rows]
        return run_quantiles(start, size, rows, weights, residuals, level)[:, 0]

    def leaf_quantiles(self, leaves: np.ndarray, output: int, level: float) -> np.ndarray:
        start, size = self.lists.learning_spans()
        return self.residual_quantiles(output, level, start[leaves], size[leaves], self.room[0])

    def add(self, nodes: Nodes, values: np.ndarray, output: int) -> None:
        self.lists.add(nodes, values, self.scores[output])

    def errors(self, loss: Loss) -> np.ndarray:
        rows, weights = self.held_out  # type: ignore[misc]
        return loss.errors(self.y[rows], self.scores.take(rows, axis=1)) * weights

    def total_error(self, loss: Loss) -> float:
        return rounded_sum(self.errors(loss))


@contextmanager
def in_process(
    binning: Binning, tables: Iterable[Encoded], directions: np.ndarray, y: np.ndarray, n_threads: int
) -> Iterator[Callable[..., LocalShare]]:
    """Bin the rows of `tables` here, and give the `Place` for runs on them."""
    codes = binning.encode(tables, len(y), directions, n_threads, MOST_TRANSPOSED_COLUMNS)
    with team_of(
        min(n_threads, MOST_THREADS, 1 + (len(y) + 400) * len(directions) // CELLS_PER_THREAD)
    ) as team:
        yield partial(LocalShare, codes, y, team)
