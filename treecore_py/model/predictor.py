"""Raw scores and leaves of a flat model, by whichever kernel suits the trees and the number of rows."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from treecore.bins import Bins
from treecore.columns import Columns
from treecore.keys import Keys
from treecore.oblique.sums import SumKeys
from treecore.predict.blocks import BlockPredictor
from treecore.predict.stored import StoredCells
from treecore.predict.walk import Walker
from treecore_py.data.encoded import Encoded
from treecore_py.data.schema import Schema
from treecore_py.model.trees import LEAF, SUBSET, THRESHOLD, Lists
from treecore_py.threads import count_threads, map_threads, runs

if TYPE_CHECKING:
    from treecore_py.model.model import Model

BYTE = 256
FEWEST_BLOCK_ROWS = 48  # the block kernel's cost is that of 256 rows, however few there are
MOST_SET_BITS = 1 << 29  # the block kernel keeps a bit for each level of each split on a category
STEPS_PER_AXIS = 0.2  # of a walk, in the time that the block kernel takes to bin one of a row's values
STEPS_PER_PLAN = 10_000  # likewise to plan for one column, which waits until it would have paid
SERIAL_WALKS = 150_000  # rows times trees below which a second thread costs more than it saves
WALKS_PER_CALL = 4_000_000  # keeps Ctrl-C prompt


def missing_codes(schema: Schema) -> Lists:
    start = np.zeros(len(schema.columns) + 1, np.int64)
    for j, column in schema.special.items():
        start[j + 1] = len(column.codes)
    return Lists(start.cumsum(), np.array([c for own in schema.special.values() for c in own.codes], float))


def count_levels(schema: Schema) -> np.ndarray:
    """Per column: the levels of an unordered category (at least one), or else 0."""
    counts = np.zeros(len(schema.columns), np.int64)
    for j, column in schema.special.items():
        counts[j] = max(1, len(column.levels)) if column.kind == "category" else 0
    return counts


class Predictor:
    """Threads may share it. Every path adds the trees in the same order, and so gives the same bits."""

    def __init__(self, model: "Model") -> None:
        self.model = model
        self.codes = missing_codes(model.schema)
        self.n_trees = len(model.trees)
        trees = model.trees
        self.derived = len(trees.sums) > 0 or trees.aggregates is not None or trees.slopes is not None
        self._steps_asked = 0.0

    @cached_property
    def _walker(self) -> Walker:
        return Walker(self.model.trees, self.codes, count_levels(self.model.schema))

    @cached_property
    def _blocks(self) -> BlockPredictor | None:
        trees, levels = self.model.trees, count_levels(self.model.schema)
        if self.derived or np.diff(trees.start).max(initial=0) >= 2 * BYTE:
            return None
        splits = np.flatnonzero(trees.kind != LEAF)
        if levels[trees.feature[splits]].sum() > MOST_SET_BITS:
            return None
        splits = splits[np.argsort(trees.feature[splits], kind="stable")]
        used, first = np.unique(trees.feature[splits], return_index=True)
        axis_of, bin_of = np.zeros((2, len(trees.kind)), np.int64)
        columns: list[int] = []
        edges: list[np.ndarray] = []
        for column, nodes in zip(used.tolist(), np.split(splits, first)[1:], strict=True):
            if np.any(trees.kind[nodes] != (SUBSET if levels[column] else THRESHOLD)):
                return None
            if levels[column]:
                axis_of[nodes], bin_of[nodes] = len(columns), trees.threshold[nodes]
                parts = [np.zeros(0)]
            else:  # a column with more thresholds than a byte can count takes several axes
                room = BYTE - 2 - len(self.codes[column])
                thresholds, rank = np.unique(trees.threshold[nodes], return_inverse=True)
                axis_of[nodes], bin_of[nodes] = len(columns) + rank // room, rank % room
                parts = [np.append(thresholds[a:b], np.inf) for a, b in runs(len(thresholds), room)]
            columns += [column] * len(parts)
            edges += parts
        bins = Bins(np.array(columns, np.int64), levels[columns], Lists.of(edges), self.codes)
        return BlockPredictor(trees, len(levels), bins, axis_of, bin_of)

    def keys(self, table: Encoded, columns: Columns) -> tuple[Keys | None, Keys | None, Keys | None]:
        """Evaluators of the oblique sums, the aggregates and the linear leaves, for one thread."""
        trees = self.model.trees
        return (
            SumKeys(trees.sums, columns, self.codes) if len(trees.sums) else None,
            None if trees.aggregates is None else trees.aggregates.keys(self.model.linkage, table.linked),
            None if trees.slopes is None else SumKeys(trees.slopes, columns, self.codes),
        )

    def raw(self, table: Encoded, n_jobs: int | None = 1) -> np.ndarray:
        """The raw scores, (rows, outputs)."""
        model = self.model
        scores = np.empty((table.n_rows, len(model.baseline)))
        scores[:] = model.baseline
        self.route(table, scores, 0, self.n_trees, n_jobs)
        if model.divisor != 1:
            scores /= model.divisor
        return scores

    def leaves(self, table: Encoded, n_jobs: int | None = 1) -> np.ndarray:
        """Each row's leaf in each tree, counted from that tree's root: int32 (rows, trees)."""
        leaves = np.empty((table.n_rows, self.n_trees), np.int32)
        self.route(table, leaves, 0, self.n_trees, n_jobs)
        return leaves

    def route(self, table: Encoded, out: np.ndarray, first: int, last: int, n_jobs: int | None = 1) -> None:
        """Add trees `first:last` to C-ordered float64 scores, or write their leaves to an int32 array."""
        if table.sparse:
            self._route(table, StoredCells.of(table.data), out, first, last, n_jobs)
        elif self.derived or table.n_rows >= FEWEST_BLOCK_ROWS:
            for rows, block in table.blocks():
                self._route(block, block.columns(), out[rows], first, last, n_jobs)
        else:
            self._walker.run(table.columns(), 0, table.n_rows, first, last, out)

    def _route(
        self, table: Encoded, columns: Columns, out: np.ndarray, first: int, last: int, n_jobs: int | None
    ) -> None:
        walker, n_trees = self._walker, last - first
        steps = n_trees * walker.depth
        blocks = None
        if (
            n_trees == self.n_trees
            and table.n_rows >= FEWEST_BLOCK_ROWS
            and steps > STEPS_PER_AXIS * walker.n_used
        ):
            self._steps_asked += table.n_rows * steps
            blocks = self._blocks if self._steps_asked > STEPS_PER_PLAN * (5 + walker.n_used) else None

        def work(rows: tuple[int, int]) -> None:
            if blocks:
                blocks.run(columns, *rows, out)
            else:
                walker.run(columns, *rows, first, last, out, *self.keys(table, columns))

        each = n_trees * max(1, walker.depth / 16) + min(walker.n_used, steps)
        walks = int(table.n_rows * each * (1 / 8 if blocks else 10 if self.derived else 1))
        n_threads = count_threads(n_jobs) if walks > SERIAL_WALKS else 1
        pieces = n_threads * (1 + walks // (WALKS_PER_CALL * n_threads))
        map_threads(work, runs(table.n_rows, table.n_rows // pieces + 1), n_threads)
