"""What the nodes of a single tree hold, what each split is worth, and how held-out rows judge them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import entr, xlogy

from treecore.prune.spread import merge_up, run_losses, sum_upwards
from treecore.runs import run_classes
from treecore_py.growth.grower import Grown
from treecore_py.growth.targets import Classes, Numbers, Target, unit_of
from treecore_py.model import links
from treecore_py.model.model import Model
from treecore_py.model.trees import LEAF, Trees

Scorer = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of nodes, and a row beside each: raw scores
ROUNDING = 1e-12


def falls(tree: Trees, risk: np.ndarray) -> np.ndarray:
    """How far each split lowers `risk`, a sum over each node's rows."""
    right = np.minimum(tree.child + 1, len(risk) - 1)
    fall = risk - risk[tree.child] - risk[right]
    return np.where((tree.kind != LEAF) & (np.abs(fall) > ROUNDING * risk), fall, 0)


class Objective:
    """What a tree is pruned by, and judged by. Threads may share it.

    Gains and losses stay in units that cannot overflow; `gain_unit` and `loss_unit` give the user's.
    """

    def __init__(self, target: Target) -> None:
        self.target, self.gain_unit, self.loss_unit = target, target.gain_unit, 1.0

    def fill(self, grown: Grown, source: np.ndarray, tree: Trees) -> tuple[Trees, np.ndarray]:
        """The tree of `grown.layout()` with a value and an impurity for every node, and each split's gain."""
        raise NotImplementedError

    def scorer(self, full: Model) -> Scorer:
        """What the nodes of a filled tree predict."""
        return lambda nodes, _: full.trees.values.take(nodes, axis=0)

    def losses(self, full: Model, raw: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The loss of giving each of `rows` the row of `raw` beside it."""
        raise NotImplementedError


class NumberObjective(Objective):
    """The criterion itself, averaged over the outputs."""

    def __init__(self, target: Numbers) -> None:
        super().__init__(target)
        self.criterion, self.unit = target.criterion, unit_of(target.y)
        self.y = target.y / self.unit
        self.gain_unit = self.loss_unit = target.gain_unit / target.n_outputs

    def fill(self, grown: Grown, source: np.ndarray, tree: Trees) -> tuple[Trees, np.ndarray]:
        if self.criterion == "squared_error":
            values, risk = self._merged_means(grown, source, tree)
        else:
            runs = grown.runs(source)
            values = self.target.values(runs)
            risk = run_losses(*runs, self.y, values / self.unit, self.criterion)
        tree = replace(tree, values=values, impurity=self.per_weight(risk, tree.weight))
        return tree, grown.nodes.field("gain", source)

    def _merged_means(self, grown: Grown, source: np.ndarray, tree: Trees) -> tuple[np.ndarray, np.ndarray]:
        """Means and squared errors merge, so each row is read once and not once for each level."""
        leaves = np.flatnonzero(tree.kind == LEAF)
        runs = grown.runs(source[leaves])
        values, squares = np.empty((len(source), self.y.shape[1])), np.empty(len(source))
        means = self.target.values(runs)
        values[leaves] = scaled = means / self.unit
        squares[leaves] = run_losses(*runs, self.y, scaled, self.criterion)
        merge_up(tree.child, tree.weight, values, squares)
        values *= self.unit
        values[leaves] = means  # scaling can round the smallest to 0
        return values, squares

    def per_weight(self, risk: np.ndarray, weight: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return risk / weight * self.gain_unit

    def losses(self, full: Model, raw: np.ndarray, rows: np.ndarray) -> np.ndarray:
        y, fitted = self.y[rows], raw / self.unit
        if self.criterion == "poisson":
            losses = fitted - y + xlogy(y, y / np.maximum(fitted, ROUNDING * y + np.finfo(float).tiny))
        else:
            losses = np.abs(y - fitted) if self.criterion == "absolute_error" else (y - fitted) ** 2
        return losses.sum(axis=1)


class ClassObjective(Objective):
    """Judges by the Brier score; for more than two ordered classes, by that of each P(class >= k)."""

    target: Classes

    def __init__(self, target: Classes) -> None:
        super().__init__(target)
        self.in_bits = target.statistics.criterion in ("entropy", "rank_mutual_information")
        self.ranked = target.cumulative and target.n_classes > 2
        self.gain_unit = float(1 / np.log(2)) if self.in_bits else 1.0

    def shares(self, values: np.ndarray) -> np.ndarray:
        return links.class_shares(values) if self.target.cumulative else values

    def fill(self, grown: Grown, source: np.ndarray, tree: Trees) -> tuple[Trees, np.ndarray]:
        runs, target = grown.runs(source), self.target
        in_leaves = runs._replace(size=runs.size * (tree.kind == LEAF))
        totals = run_classes(*in_leaves, target.labels.codes, target.n_classes)
        sum_upwards(tree.child, totals)
        values = target.shares(totals)
        return replace(tree, values=values, impurity=self.impurity(values)), grown.nodes.field("gain", source)

    def impurity(self, values: np.ndarray) -> np.ndarray:
        if self.in_bits:
            return entr(self.shares(values)).sum(axis=1) / np.log(2)
        sides = 2 if self.target.n_classes == 2 else 1
        return sides * np.einsum("nk,nk->n", values, 1 - values)

    def losses(self, full: Model, raw: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if not self.ranked:
            return self.target.errors(raw, rows)
        misses = raw - (self.target.labels.codes[rows, None] > np.arange(raw.shape[1]))
        return np.einsum("nk,nk->n", misses, misses)


class CostObjective(ClassObjective):
    """Prunes and judges by the cost of each node's cheapest label."""

    def __init__(self, target: Classes, costs: np.ndarray) -> None:
        super().__init__(target)
        self.gain_unit = self.loss_unit = unit_of(costs)
        self.costs = costs / self.loss_unit

    def fill(self, grown: Grown, source: np.ndarray, tree: Trees) -> tuple[Trees, np.ndarray]:
        tree, _ = super().fill(grown, source, tree)
        regrets = self.costs - self.costs.min(axis=1, keepdims=True)
        return tree, falls(tree, tree.weight * (self.shares(tree.values) @ regrets).min(axis=1))

    def losses(self, full: Model, raw: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.costs[self.target.labels.codes[rows], links.class_codes(full, raw)]
