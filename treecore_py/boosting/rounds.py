"""One run of boosting, a round at a time."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from treecore.boost.gradients import Gradients
from treecore.boost.histograms import HistogramSplitter
from treecore.boost.lists import SPARE_ROWS, RowLists
from treecore.boost.local import LocalRows
from treecore.codes import Codes
from treecore.nodes import Nodes
from treecore.runs import run_quantiles
from treecore.sampling import seed_at, uniforms
from treecore.split.splitter import Splitter
from treecore.team import Team
from treecore_py.boosting.grid import quantise
from treecore_py.boosting.losses import Loss
from treecore_py.data.encoded import Encoded
from treecore_py.growth.limits import Limits
from treecore_py.growth.policy import grow
from treecore_py.growth.predictors import Predictors
from treecore_py.growth.targets import RowStatistics
from treecore_py.model.model import Model
from treecore_py.model.trees import LEAF, Trees

MIN_LEAF_HESSIAN = 1e-3


@dataclass(frozen=True, eq=False)
class Course:
    """What every run of one fit shares. The rows are those of `tables`: training first, then validation."""

    predictors: Predictors
    tables: Sequence[Encoded]
    codes: Codes
    y: np.ndarray
    loss: Loss
    limits: Limits
    learning_rate: float
    subsample: float
    groups: np.ndarray | None
    team: Team


class Rounds:
    """Learns from the rows that have weight, and keeps every row's score up to date."""

    def __init__(self, course: Course, weights: np.ndarray | None, seed: int) -> None:
        self.course, self.weights, self.seed = course, weights, seed
        self.loss, n_rows = copy(course.loss), len(course.y)
        self.loss.start(course.y, weights)
        self.n_outputs, self.n_trees = len(self.loss.baseline), 0
        self.scores = np.repeat(self.loss.baseline[:, None], n_rows, axis=1)
        self.slopes = np.empty((n_rows, 2))
        normalisers = np.empty(n_rows) if self.loss.kernel == "softmax" else None
        self.gradients = Gradients(
            self.loss.kernel, course.y, weights, self.scores, self.slopes, normalisers, course.team
        )
        constrained = course.predictors.inputs.constrained
        self.projector = course.predictors.projector(bool(self.loss.levels)) if constrained else None
        self.cuts: list[np.ndarray | None] = []  # by round

    def advance(self) -> None:
        """Add one tree for each output."""
        for output in range(self.n_outputs):
            self.add_tree(output, self.loss.settings(output, self.scores), seed_at(self.seed, self.n_trees))
            self.n_trees += 1
        self.cuts.append(self.loss.cuts)

    def add_tree(self, output: int, settings: np.ndarray, seed: int) -> None:
        raise NotImplementedError

    def trees(self, n_trees: int) -> Trees:
        """The first trees, in the loss's unit."""
        raise NotImplementedError

    def model(self, n_rounds: int) -> Model:
        trees = self.trees(n_rounds * self.n_outputs)
        outputs = np.tile(np.arange(self.n_outputs, dtype=np.int32), n_rounds)
        trees = replace(trees, values=trees.values * self.loss.unit, output=outputs)
        return self.course.predictors.inputs.model(
            trees, cuts=self.cuts[n_rounds - 1], **self.loss.model_fields()
        )

    def residual_quantiles(
        self, output: int, start: np.ndarray, size: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        residuals = (self.course.y - self.scores[output])[:, None]
        weights = None if self.weights is None else self.weights[rows]
        return run_quantiles(start, size, rows, weights, residuals, self.loss.levels[output])[:, 0]

    def settle(self, nodes: Nodes, root: int, values: np.ndarray) -> None:
        """Turn the steps of the last tree, in `values` (nodes, 1), into its leaf values. Projection comes last."""
        self.loss.limit(values[root:])
        values[root:] *= self.course.learning_rate
        if self.projector is not None:
            self.projector.project(nodes, np.array([root]), values, None)

    def flat(
        self, nodes: Nodes, roots: np.ndarray, values: np.ndarray, searches: tuple = (None, None)
    ) -> Trees:
        source, trees = self.course.predictors.flatten(nodes, roots, searches)
        counts = np.maximum(nodes.field("count", source), 1).astype(np.float64)
        return replace(trees, values=values[source[trees.kind == LEAF]], weight=counts)


class HistogramRounds(Rounds):
    """For splits on columns alone."""

    def __init__(self, course: Course, weights: np.ndarray | None, seed: int) -> None:
        super().__init__(course, weights, seed)
        self.room = np.zeros((2, len(course.y) + SPARE_ROWS), np.uint32)
        self.lists = RowLists(course.codes, weights, self.room, 0, course.team)
        rows = LocalRows(course.codes, self.lists, self.gradients)
        self.splitter = HistogramSplitter(rows, course.limits, MIN_LEAF_HESSIAN, course.groups)
        self.roots: list[int] = []
        self.values = np.zeros((1024, 1))  # by node

    def add_tree(self, output: int, settings: np.ndarray, seed: int) -> None:
        course, splitter, nodes = self.course, self.splitter, self.splitter.nodes
        compute = partial(self.gradients.compute, output, settings)
        grid, noise = quantise(len(course.y), compute, self.gradients.quantise)
        self.lists.start(len(nodes), seed_at(seed, -1), course.subsample)
        root = splitter.plant(seed, grid, noise)
        grow(splitter, (root, root + 1), course.limits.max_leaf_nodes)
        self.roots.append(root)
        if len(nodes) > len(self.values):
            self.values = np.concatenate([self.values, np.zeros((len(nodes), 1))])
        values = self.values[: len(nodes)]
        splitter.steps(values[:, 0])
        if self.loss.levels:
            start, size = self.lists.learning_spans()
            leaves = np.flatnonzero((nodes.field("child", slice(root, None)) == 0) & (size > 0))
            values[root + leaves, 0] = self.residual_quantiles(
                output, start[leaves], size[leaves], self.room[0]
            )
        self.settle(nodes, root, values)
        self.lists.add(nodes, values, self.scores[output])

    def trees(self, n_trees: int) -> Trees:
        return self.flat(self.splitter.nodes, np.array(self.roots[:n_trees]), self.values)


class KeyedRounds(Rounds):
    """For splits on derived keys too. A Newton step is a least-squares fit weighted by the hessians."""

    def __init__(self, course: Course, weights: np.ndarray | None, seed: int) -> None:
        super().__init__(course, weights, seed)
        self.grown: list[Trees] = []

    def add_tree(self, output: int, settings: np.ndarray, seed: int) -> None:
        course, predictors = self.course, self.course.predictors
        self.gradients.compute(output, settings)
        chosen = np.ones(len(course.y), bool) if self.weights is None else self.weights > 0
        drawn = chosen & (uniforms(seed_at(seed, -1), 0, len(chosen)) < course.subsample)
        rows = np.flatnonzero(drawn if drawn.any() else chosen).astype(np.uint32)
        hessians = np.maximum(self.slopes[:, 1], 1e-6 * self.slopes[:, 1].mean() + 1e-100)
        statistics = RowStatistics("squared_error", response=self.slopes[:, 0] / hessians)
        searches = predictors.searches()
        splitter = Splitter(
            course.codes, statistics, course.limits, rows, hessians[rows], len(rows), *searches
        )
        grow(
            splitter,
            splitter.plant(np.array([0, len(rows)]), np.array([seed], np.uint64)),
            course.limits.max_leaf_nodes,
        )
        table = splitter.nodes.to_arrays()[0]
        values = (table["total"] / (table["weight"] + course.limits.l2))[:, None]
        if self.loss.levels:
            leaves = table["child"] == 0
            values[leaves, 0] = self.residual_quantiles(
                output, table["start"][leaves], table["count"][leaves], rows
            )
        self.settle(splitter.nodes, 0, values)
        self.grown.append(self.flat(splitter.nodes, np.zeros(1, np.int64), values, searches))
        predictor = predictors.inputs.model(self.grown[-1]).predictor
        self.scores[output] += np.concatenate(
            [predictor.raw(part, course.team.size)[:, 0] for part in course.tables]
        )

    def trees(self, n_trees: int) -> Trees:
        return Trees.join(self.grown[:n_trees])
