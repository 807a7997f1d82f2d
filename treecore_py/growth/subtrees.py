"""A fully grown tree, and the nested subtrees that weakest-link pruning leaves of it."""

import sys
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from treecore.checks import within
from treecore.monotone.projector import Projector
from treecore.nodes import NODE, Nodes
from treecore.prune.links import weakest_links
from treecore_py.model.checks import check_array, require
from treecore_py.model.model import Model
from treecore_py.model.predictor import count_levels, missing_codes
from treecore_py.model.trees import AGGREGATE, LEAF, Trees
from treecore_py.storage import stored

UNPRUNED = -1.0  # a price that every split can pay, even one that gains nothing
SAME_PRICE = 1e-9  # relative: prices this close differ only by rounding


@stored
@dataclass(frozen=True, eq=False)
class Subtrees:
    """The subtree at a price per leaf keeps the splits whose own `price` is higher.

    `full` has a row of values, and of slopes, for every node. They are never projected: each subtree is.
    """

    full: Model
    gain: np.ndarray  # float64 (nodes,): how far each split lowers the risk, per unit of the root's weight
    direction: np.ndarray  # int8 (nodes,): as in `Node`
    unit: float  # a price times this is a `ccp_alpha`
    by_rank: bool  # are the values medians?

    def check(self) -> None:
        require(isinstance(self.full, Model) and len(self.tree) == 1, "the unpruned tree is missing")
        size = len(self.tree.kind)
        require(len(self.tree.values) == size, "the unpruned tree lacks a value for each node")
        require(self.tree.impurity is not None, "the unpruned tree lacks its impurities")
        check_array(self.gain, "gain", np.float64, size)
        check_array(self.direction, "direction", np.int8, size)
        require(within(self.direction, -1, 1), "a split's direction is not -1, 0 or +1")
        require(np.isfinite(self.gain).all(), "a split's gain is not finite")
        links, splits = np.count_nonzero(self.tree.child), np.count_nonzero(self.tree.kind)
        require(links == splits, "a leaf of the unpruned tree has a child")
        require(isinstance(self.unit, float), "the unit of prices is not a number")

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def tree(self) -> Trees:
        return self.full.trees

    @cached_property
    def price(self) -> np.ndarray:
        """Each split's, which is never above its parent's. A leaf's is UNPRUNED."""
        return np.where(self.tree.kind == LEAF, UNPRUNED, weakest_links(self.tree.child, self.gain))

    @cached_property
    def splits(self) -> np.ndarray:
        return np.flatnonzero(self.tree.kind != LEAF)

    @cached_property
    def parent(self) -> np.ndarray:
        """The root's is itself."""
        parent, left = np.zeros(len(self.gain), np.intp), self.tree.child[self.splits]
        parent[left] = parent[left + 1] = self.splits
        return parent

    @cached_property
    def parent_price(self) -> np.ndarray:
        return np.append(np.inf, self.price[self.parent[1:]])

    @cached_property
    def _strongest_first(self) -> np.ndarray:
        return self.splits[np.argsort(-self.price[self.splits], kind="stable")]

    @cached_property
    def steps(self) -> np.ndarray:
        """The least price of each subtree, from the full tree to its root."""
        prices = self.price[self._strongest_first[::-1]]
        return np.append(UNPRUNED, prices[np.append(prices[1:], np.inf) > prices * (1 + SAME_PRICE)])

    @cached_property
    def ccp_alphas(self) -> np.ndarray:
        """The least for each step. Only the full tree's is 0."""
        return np.append(0, np.maximum(self.steps[1:] * self.unit, sys.float_info.min))

    def price_at(self, ccp_alpha: float) -> float:
        """As in scikit-learn, 0 prunes nothing."""
        return ccp_alpha / max(self.unit, sys.float_info.min) * (1 + SAME_PRICE) if ccp_alpha else UNPRUNED

    def count_leaves(self, prices: np.ndarray) -> np.ndarray:
        return 1 + np.searchsorted(-self.price[self._strongest_first], -prices)

    def sum_leaves(self, by_node: np.ndarray, prices: np.ndarray) -> np.ndarray:
        """The sum of `by_node` (nodes, ...) over the leaves of the subtree at each price."""
        splits = self._strongest_first
        left = self.tree.child[splits]
        changes = np.concatenate([by_node[:1], by_node[left] + by_node[left + 1] - by_node[splits]])
        return np.cumsum(changes, axis=0)[self.count_leaves(prices) - 1]

    def climb(self, nodes: np.ndarray, price: float) -> None:
        """Move each of `nodes` up until it is in the subtree at `price`."""
        cut = np.flatnonzero(self.parent_price[nodes] <= price)
        while len(cut):
            nodes[cut] = above = self.parent[nodes[cut]]
            cut = cut[self.parent_price[above] <= price]

    def shape(self, price: float) -> tuple[np.ndarray, np.ndarray]:
        """The nodes of the subtree at `price`, and each one's left child among them, or 0."""
        if price == UNPRUNED:
            return np.arange(len(self.gain)), self.tree.child
        kept, place = np.flatnonzero(self.parent_price > price), np.empty(len(self.gain), np.int32)
        place[kept] = np.arange(len(kept))
        return kept, np.where(self.price[kept] > price, place[self.tree.child[kept]], 0)

    def values(self, kept: np.ndarray, child: np.ndarray) -> np.ndarray:
        """The values of the nodes of a `shape`, with those of its leaves made monotone."""
        values = self.tree.values.take(kept, axis=0)
        if self.direction.any():
            table = self._table.take(kept)
            table["child"] = child
            nodes = Nodes(table, self.tree.subsets.start, self.tree.subsets.items)
            n_codes, n_levels = np.diff(missing_codes(self.full.schema).start), count_levels(self.full.schema)
            Projector(n_codes, n_levels, by_rank=self.by_rank).project(
                nodes, np.zeros(1, np.int64), values, None
            )
        return values

    def model(self, price: float) -> Model:
        """The subtree at `price`, made monotone, with a row of values for each leaf in turn."""
        kept, child = self.shape(price)
        tree, leaves = self.tree if len(kept) == len(self.gain) else self._cut(kept, child), child == 0
        tree = replace(
            tree,
            feature=np.where(leaves, np.cumsum(leaves, dtype=np.int32) - 1, tree.feature),
            values=self.values(kept, child)[leaves],
            slopes=None if tree.slopes is None else tree.slopes.take(kept[leaves]),
        )
        return replace(self.full, trees=tree)

    def shared_model(self, price: float) -> Model:
        """As `model`, but `full` itself where that predicts the same, so that it is held and saved once."""
        unchanged = price == UNPRUNED and self.tree.slopes is None and not self.direction.any()
        return self.full if unchanged else self.model(price)

    def _cut(self, kept: np.ndarray, child: np.ndarray) -> Trees:
        arrays = {name: getattr(self.tree, name)[kept] for name in ("feature", "weight", "impurity")}
        for name in ("kind", "threshold", "gaps", "gain"):
            arrays[name] = getattr(self.tree, name)[kept]
            arrays[name][child == 0] = 0
        start = np.array([0, len(kept)], np.int64)
        return replace(self.tree, start=start, child=child, **arrays).without_unused_rules()

    @cached_property
    def _table(self) -> np.ndarray:
        """The nodes as the projector reads them. Equal aggregates are one key, and so get one number."""
        tree, table = self.tree, np.zeros(len(self.gain), NODE)
        for name in ("kind", "feature", "threshold", "gaps", "weight"):
            table[name] = getattr(tree, name)
        table["direction"] = self.direction
        if tree.aggregates:
            using = tree.kind == AGGREGATE
            table["feature"][using] = tree.aggregates.distinct()[1][tree.feature[using]]
        return table
