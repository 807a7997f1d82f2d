"""One run of boosting, a round at a time."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from treecore.nodes import Nodes
from treecore.sampling import seed_at, uniforms
from treecore.split.splitter import Splitter
from treecore_py.boosting.grid import quantise
from treecore_py.boosting.losses import Loss
from treecore_py.boosting.shares import HeldOut, LocalShare, Place
from treecore_py.data.encoded import Encoded
from treecore_py.growth.limits import Limits
from treecore_py.growth.policy import grow
from treecore_py.growth.predictors import Predictors
from treecore_py.growth.targets import RowStatistics
from treecore_py.model.model import Model
from treecore_py.model.trees import LEAF, Trees


@dataclass(frozen=True, eq=False)
class Course:
    """What every run of one fit shares. The rows are those of `tables`: training first, then validation."""

    predictors: Predictors
    tables: Sequence[Encoded]
    place: Place
    y: np.ndarray
    loss: Loss
    limits: Limits
    subsample: float
    groups: np.ndarray | None


class Rounds:
    """Learns from the rows that have weight, and keeps every row's score up to date."""

    def __init__(
        self, course: Course, weights: np.ndarray | None, seed: int, held_out: HeldOut | None
    ) -> None:
        self.course, self.seed, self.held_out = course, seed, held_out
        self.loss = copy(course.loss)
        self.loss.start(course.y, weights)
        self.n_outputs, self.n_trees = len(self.loss.baseline), 0
        self.share = course.place(self.loss, weights, held_out)
        constrained = course.predictors.inputs.constrained
        self.projector = course.predictors.projector(bool(self.loss.levels)) if constrained else None
        self.cuts: list[np.ndarray | None] = []  # by round

    def advance(self, learning_rate: float) -> None:
        """Add one tree for each output."""
        self.learning_rate = learning_rate
        for output in range(self.n_outputs):
            settings = self.loss.settings(output, self.share.scores)
            self.add_tree(output, settings, seed_at(self.seed, self.n_trees))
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

    def settle(self, nodes: Nodes, root: int, values: np.ndarray) -> None:
        """Turn the last tree's steps, in `values` (nodes, 1), into leaf values. Projection comes last."""
        self.loss.limit(values[root:])
        values[root:] *= self.learning_rate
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

    def __init__(
        self, course: Course, weights: np.ndarray | None, seed: int, held_out: HeldOut | None
    ) -> None:
        super().__init__(course, weights, seed, held_out)
        self.splitter = self.share.splitter(course.limits, course.groups)
        self.roots: list[int] = []
        self.values = np.zeros((1024, 1))  # by node

    def add_tree(self, output: int, settings: np.ndarray, seed: int) -> None:
        course, share, splitter, nodes = self.course, self.share, self.splitter, self.splitter.nodes
        share.start(len(nodes), seed_at(seed, -1), course.subsample)
        grid, noise = quantise(len(course.y), partial(share.compute, output, settings), share.quantise)
        root = splitter.plant(seed, grid, noise)
        grow(splitter, (root, root + 1), course.limits.max_leaf_nodes)
        self.roots.append(root)
        if len(nodes) > len(self.values):
            self.values = np.concatenate([self.values, np.zeros((len(nodes), 1))])
        values = self.values[: len(nodes)]
        splitter.steps(values[:, 0])
        if self.loss.levels:
            tree = slice(root, None)
            leaves = np.flatnonzero((nodes.field("child", tree) == 0) & (nodes.field("count", tree) > 0))
            values[root + leaves, 0] = share.leaf_quantiles(leaves, output, self.loss.levels[output])
        self.settle(nodes, root, values)
        share.add(nodes, values, output)

    def trees(self, n_trees: int) -> Trees:
        return self.flat(self.splitter.nodes, np.array(self.roots[:n_trees]), self.values)


class KeyedRounds(Rounds):
    """For splits on derived keys too. A Newton step is a least-squares fit weighted by the hessians."""

    share: LocalShare

    def __init__(
        self, course: Course, weights: np.ndarray | None, seed: int, held_out: HeldOut | None
    ) -> None:
        super().__init__(course, weights, seed, held_out)
        self.grown: list[Trees] = []
        predictors, team, n_rows = course.predictors, self.share.team, course.tables[0].n_rows
        self.chosen = np.ones(n_rows, bool) if weights is None else weights[:n_rows] > 0
        # Every tree is grown in these arrays. The rows that it learns from come first.
        self.rows, self.hessians, self.steps = np.empty(n_rows, np.uint32), *np.empty((2, n_rows))
        statistics = RowStatistics("squared_error", response=self.steps)
        make = partial(Splitter, self.share.codes, statistics, course.limits, self.rows, self.hessians)
        self.searches = predictors.searches()
        self.splitter = make(n_rows, *self.searches)
        if team.size > 1:
            self.splitter.pair(make(n_rows // 2, *predictors.searches()), team)

    def add_tree(self, output: int, settings: np.ndarray, seed: int) -> None:
        course, share, nodes, n_rows = self.course, self.share, self.splitter.nodes, len(self.rows)
        share.compute(output, settings)
        roots = self.splitter.plant(np.array([0, self.draw(seed)]), np.array([seed], np.uint64))
        grow(self.splitter, roots, course.limits.max_leaf_nodes)
        table = nodes.to_arrays()[0]
        values = (table["total"] / (table["weight"] + course.limits.l2))[:, None]
        if self.loss.levels:
            leaves = table["child"] == 0
            values[leaves, 0] = share.residual_quantiles(
                output, self.loss.levels[output], table["start"][leaves], table["count"][leaves], self.rows
            )
        self.settle(nodes, 0, values)
        self.grown.append(self.flat(nodes, np.zeros(1, np.int64), values, self.searches))
        self.splitter.add(n_rows, values, share.scores[output])
        self.splitter.clear()
        for validation in course.tables[1:]:  # sums are searched in a table that lacks these rows
            predictor = course.predictors.inputs.model(self.grown[-1]).predictor
            share.scores[output, n_rows:] += predictor.raw(validation, share.team.size)[:, 0]

    def draw(self, seed: int) -> int:
        """Lay out the rows and their statistics for a tree, and count those that it learns from."""
        slopes, n_rows = self.share.slopes, len(self.rows)
        drawn = self.chosen & (uniforms(seed_at(seed, -1), 0, n_rows) < self.course.subsample)
        drawn = drawn if drawn.any() else self.chosen
        rows = np.flatnonzero(drawn)
        hessians = np.maximum(slopes[:n_rows, 1], 1e-6 * slopes[:, 1].mean() + 1e-100)
        np.divide(slopes[:n_rows, 0], hessians, out=self.steps)
        self.rows[: len(rows)], self.rows[len(rows) :] = rows, np.flatnonzero(~drawn)
        self.hessians[: len(rows)] = hessians[rows]
        return len(rows)

    def trees(self, n_trees: int) -> Trees:
        return Trees.join(self.grown[:n_trees])
