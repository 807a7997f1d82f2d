"""Growing trees on any target, and turning them into flat ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from treecore.nodes import Nodes
from treecore.split.splitter import Splitter
from treecore_py.growth.binning import Binning
from treecore_py.growth.limits import UNLIMITED, Limits
from treecore_py.growth.policy import CACHED_ROWS, grow, grow_branches, grow_top
from treecore_py.growth.predictors import Predictors
from treecore_py.growth.targets import Runs, Target
from treecore_py.model.trees import LEAF, Trees, offsets
from treecore_py.threads import team_of

Sample = tuple[np.ndarray, np.ndarray | None]  # ascending rows, and how often each counts (None: once)
CELLS_PER_THREAD = 30_000
BATCHES_PER_THREAD = 4


@dataclass(frozen=True, eq=False)
class Grown:
    """Trees as growth left them. To prune, replace `nodes` by a copy in which some `child` is 0."""

    predictors: Predictors
    target: Target
    nodes: Nodes
    roots: np.ndarray
    rows: np.ndarray  # each node's rows are a run of these
    weights: np.ndarray  # beside `rows`: the row's weight times how often it was drawn
    searches: tuple[Any, Any]

    def runs(self, which: np.ndarray | slice = slice(None)) -> Runs:
        return Runs(
            self.nodes.field("start", which), self.nodes.field("count", which), self.rows, self.weights
        )

    def node_weights(self) -> np.ndarray:
        if self.target.emphasis is None:
            return self.nodes.field("weight", slice(None))
        start, size, _, weights = self.runs()
        return np.add.reduceat(np.append(weights, 0), np.column_stack([start, start + size]).ravel())[::2]

    def project(self, leaves: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The values of all the `leaves`, made monotone."""
        by_node = np.zeros((len(self.nodes), values.shape[1]))
        by_node[leaves] = values
        weights = None if self.target.emphasis is None else self.node_weights()
        projector = self.predictors.projector(self.target.statistics.criterion == "absolute_error")
        projector.project(self.nodes, self.roots, by_node, weights)
        return by_node[leaves]

    def layout(self) -> tuple[np.ndarray, Trees]:
        """Each flat node's index in `nodes`, and the flat trees, with their leaves numbered but no values."""
        source, trees = self.predictors.flatten(self.nodes, self.roots, self.searches)
        return source, trees if self.target.emphasis is None else replace(
            trees, weight=self.node_weights()[source]
        )

    def finish(self) -> Trees:
        """The flat trees, with the target's values in their leaves."""
        source, trees = self.layout()
        is_leaf = trees.kind == LEAF
        leaves = source[is_leaf]
        if self.predictors.inputs.constrained:
            return replace(trees, values=self.project(leaves, self.target.values(self.runs(leaves))))
        values, rows = self.target.shared_values(self.runs(leaves))
        if rows is not None:
            trees.feature[is_leaf] = rows
        return replace(trees, values=values)


class Grower:
    """Bins the table once, then grows trees on any samples of its rows. Threads may share it."""

    def __init__(
        self, predictors: Predictors, target: Target, limits: Limits, max_bins: int | None, n_threads: int
    ) -> None:
        self.predictors, self.target, self.limits = predictors, target, limits
        table = predictors.table
        # A small node reads every thin cell of its rows, but the bytes of the drawn columns alone.
        thin_share = np.clip(limits.max_features / max(len(predictors.directions), 1) / 4, 0.04, 0.1)
        binning = Binning.learn(
            predictors.schema,
            table,
            max_bins,
            n_threads,
            max_bins is None,
            thin_share,
            limits.min_samples_leaf,
        )
        self.codes = binning.encode([table], table.n_rows, predictors.directions, n_threads)
        # A row's byte codes share a cache line, but each of its wide codes takes one.
        self.cached_rows = max(512, CACHED_ROWS // (1 + self.codes.n_dense - self.codes.n_narrow))

    def grow(self, samples: Sequence[Sample], seeds: np.ndarray, n_threads: int = 1) -> Grown:
        """One tree for each sample and uint64 seed. None of them depends on the others."""
        target, sizes = self.target, [len(rows) for rows, _ in samples]
        rows = np.concatenate([rows for rows, _ in samples]).astype(np.uint32, copy=False)
        weights = np.concatenate([np.ones(len(own)) if times is None else times for own, times in samples])
        for factor in (target.weights, target.emphasis):
            if factor is not None:
                weights *= factor[rows]
        searches = self.predictors.searches()
        make = partial(Splitter, self.codes, target.statistics, self.limits, rows, weights)
        splitter = make(max(sizes), *searches)
        roots = splitter.plant(offsets(sizes), seeds)
        n_threads = min(n_threads, len(rows) * self.codes.n_columns // CELLS_PER_THREAD)
        if n_threads > 1 and searches[1] is None:
            self._share_out(splitter, roots, lambda size: make(size, *self.predictors.searches()), n_threads)
        else:
            grow(splitter, roots, self.limits.max_leaf_nodes, self.cached_rows)
        if target.emphasis is not None:
            weights /= target.emphasis[rows]
        return Grown(self.predictors, target, splitter.nodes, np.arange(*roots), rows, weights, searches)

    def _share_out(
        self, splitter: Splitter, roots: tuple[int, int], make: Callable[[int], Splitter], n_threads: int
    ) -> None:
        """Two threads search siblings, until whole branches can be handed out. `make` takes a capacity."""
        n_rows, batches = splitter.nodes.rows_to_split(*roots), []
        most_rows = n_rows // (BATCHES_PER_THREAD * n_threads) + 1
        with team_of(2) as team:
            splitter.pair(make(n_rows // 2), team)
            if self.limits.max_leaf_nodes == UNLIMITED:
                batches = grow_top(splitter, roots, most_rows)
            else:
                grow(splitter, roots, self.limits.max_leaf_nodes)
            splitter.pair(None, None)
        grow_branches(splitter, batches, partial(make, most_rows), self.cached_rows, n_threads)
