"""Linear models in the nodes of a regression tree, each shrunk towards its parent's."""

from dataclasses import replace

import numpy as np

from treecore.columns import Columns
from treecore.oblique.planes import Moments, own_keys
from treecore.oblique.sums import SumKeys
from treecore_py.growth.grower import Grown
from treecore_py.growth.objectives import NumberObjective, Scorer, falls
from treecore_py.growth.oblique import dense_numbers, ordered_columns
from treecore_py.growth.predictors import Inputs
from treecore_py.growth.targets import Numbers, Runs
from treecore_py.model.importances import gain_shares
from treecore_py.model.model import Model
from treecore_py.model.trees import LEAF, Lists, Sums, Trees, offsets
from treecore_py.threads import check_stop, runs

MOST_TERMS = 32
FEWEST_ROWS = 10  # in a leaf
RIDGE = 0.1  # in rows, on columns of unit variance
NODES_AT_ONCE = 1024
LARGEST = 1e150  # a column that reaches this gets no slope: its squares could overflow


class LinearObjective(NumberObjective):
    """Prunes and judges by the squared error of the linear models."""

    def __init__(self, target: Numbers, inputs: Inputs) -> None:
        if inputs.constrained:
            raise ValueError(
                "linear_leaves cannot be used with monotone_constraints: the planes of two leaves can cross "
                "along their border, where the prediction would then fall"
            )
        if target.criterion != "squared_error" or target.n_outputs > 1:
            raise ValueError("linear_leaves needs criterion='squared_error' and a single output")
        super().__init__(target)
        self.inputs = inputs

    def fill(self, grown: Grown, source: np.ndarray, tree: Trees) -> tuple[Trees, np.ndarray]:
        nodes = grown.runs(source)
        columns, chosen = self._choose_columns(tree)
        table = np.column_stack([chosen, self.y])
        root = Moments(table).of(nodes.start[:1], nodes.size[:1], nodes.rows, nodes.weights)[1][0]
        spread = np.sqrt(np.diagonal(root) / tree.weight[0])
        spread[(spread < 1 / LARGEST) | (np.arange(len(spread)) == len(columns))] = 1
        slopes, means, risk = fit_nodes(tree, nodes, table / spread)
        slopes, fills = slopes * self.unit / spread[:-1], means[:, :-1] * spread[:-1]
        used = slopes != 0
        sums = Sums(offsets(used.sum(axis=1)), columns[np.nonzero(used)[1]], slopes[used], fills[used])
        values = means[:, -1:] * self.unit - (slopes * fills).sum(axis=1, keepdims=True)
        tree = replace(tree, values=values, slopes=sums, impurity=self.per_weight(risk, tree.weight))
        return tree, falls(tree, risk)

    def scorer(self, full: Model) -> Scorer:
        slopes = full.trees.slopes or Sums()
        used = np.flatnonzero(np.bincount(slopes.column))
        table = dense_numbers(self.inputs.schema, self.inputs.table, used)
        keys = SumKeys(
            replace(slopes, column=np.searchsorted(used, slopes.column)),
            Columns(table, len(table)),
            Lists.of([()] * len(used)),
        )
        return lambda nodes, rows: full.trees.values[nodes] + own_keys(keys, nodes, rows)[:, None]

    def _choose_columns(self, tree: Trees) -> tuple[np.ndarray, np.ndarray]:
        """The ordered columns whose splits gain most, and their `dense_numbers`."""
        schema = self.inputs.schema
        ordered = ordered_columns(schema)
        gains = gain_shares(tree, len(schema.columns))[ordered]
        columns = np.sort(ordered[np.argsort(-gains, kind="stable")[:MOST_TERMS]])
        table = np.asarray(dense_numbers(schema, self.inputs.table, columns), np.float64)
        moderate = ~(np.abs(table) >= LARGEST).any(axis=0)
        return columns[moderate], table.compress(moderate, axis=1)


def fit_nodes(tree: Trees, nodes: Runs, table: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each node's slopes, means and squared error. The response is the last column of `table`."""
    size, width = len(tree.kind), table.shape[1]
    slopes, means, risk = np.zeros((size, width - 1)), np.zeros((size, width)), np.zeros(size)
    level, moments = np.zeros(1, np.intp), Moments(table)
    while len(level):
        for first, last in runs(len(level), NODES_AT_ONCE):
            check_stop()
            own = level[first:last]
            found, products = moments.of(nodes.start[own], nodes.size[own], nodes.rows, nodes.weights)
            means[own] = np.where(np.isnan(found), means[own], found)
            slopes[own], risk[own] = refit(slopes[own], products, nodes.size[own], tree.weight[own])
        parents = level[tree.kind[level] != LEAF].repeat(2)
        level = tree.child[parents] + np.arange(len(parents)) % 2
        slopes[level], means[level] = slopes[parents], means[parents]
    return slopes, means, risk


def refit(
    inherited: np.ndarray, products: np.ndarray, n_rows: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and squared errors: a ridge fit to what `inherited` leaves, shrunk as James and Stein would."""
    gram, cross, squares = products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1]
    pull = cross - np.einsum("nij,nj->ni", gram, inherited)
    before = np.maximum(squares - (inherited * (cross + pull)).sum(axis=1), 0)
    ridge = (RIDGE * weight / n_rows)[:, None, None] * np.eye(gram.shape[1])
    step = np.linalg.solve(gram + ridge, pull[..., None])[..., 0]
    along, curvature = (step * pull).sum(axis=1), np.einsum("ni,nij,nj->n", step, gram, step)
    explained = 2 * along - curvature
    n_terms = (np.diagonal(gram, axis1=1, axis2=2) > np.diagonal(ridge, axis1=1, axis2=2)).sum(axis=1)
    spare = n_rows - n_terms - 3
    by_chance = np.maximum(before - explained, 0) * n_terms / np.maximum(spare, 1)
    trusted = (spare > 0) & (explained > by_chance)
    share = 1 - np.divide(by_chance, explained, out=np.ones(len(spare)), where=trusted)
    return inherited + share[:, None] * step, np.maximum(before - share * (2 * along - share * curvature), 0)
