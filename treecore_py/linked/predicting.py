"""Prediction from linked tables: common aggregates become columns, and the rest wait to be asked for."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from treecore.linked.evaluate import Evaluator
from treecore_py.data.encoded import Encoded
from treecore_py.linked.aggregates import Aggregates
from treecore_py.linked.columns import Evaluators, prepare_fields
from treecore_py.model.narrowing import narrowed
from treecore_py.model.predictor import FEWEST_BLOCK_ROWS, Predictor
from treecore_py.model.trees import AGGREGATE, THRESHOLD
from treecore_py.threads import count_threads, runs

COMMON = 0.3  # visits by a usual row: a column costs about this share of one visit for each row
CELLS_PER_BLOCK = 1 << 20
FEWEST_ROWS, MOST_ROWS = 512, 8192  # in a block


class LinkedPredictor(Predictor):
    """Nodes with the same aggregate share its column, or else its remembered values."""

    @cached_property
    def _distinct(self) -> Predictor:
        """Of the model with each aggregate stored once."""
        return Predictor(narrowed(self.model, slice(None))[0])

    @cached_property
    def _widened(self) -> tuple[Aggregates, Predictor]:
        """The common aggregates, and a predictor that finds them in columns after the main table's."""
        model, trees = self._distinct.model, self._distinct.model.trees
        rules, nodes = trees.aggregates, np.flatnonzero(trees.kind == AGGREGATE)
        reach = trees.weight / np.repeat(trees.weight[trees.start[:-1]].clip(1e-300), np.diff(trees.start))
        visits = np.bincount(trees.feature[nodes], reach[nodes], len(rules))
        selections = rules.selections()
        is_common = np.bincount(selections, visits, len(rules))[selections] >= COMMON * _cost(selections)
        is_common |= np.count_nonzero(~is_common) <= COMMON * len(trees)  # plain trees have a faster kernel
        common, rare = np.flatnonzero(is_common), np.flatnonzero(~is_common)
        common = common[np.argsort(selections[common], kind="stable")]
        number = np.zeros(len(rules), np.int32)
        number[common], number[rare] = (
            len(model.schema.columns) + np.arange(len(common)),
            np.arange(len(rare)),
        )
        kind, feature = trees.kind.copy(), trees.feature.copy()
        kind[nodes[is_common[feature[nodes]]]] = THRESHOLD
        feature[nodes] = number[feature[nodes]]
        trees = replace(trees, kind=kind, feature=feature, aggregates=rules.take(rare) if len(rare) else None)
        schema = model.schema.widened(len(common))
        return rules.take(common), Predictor(replace(model, schema=schema, trees=trees))

    def route(self, table: Encoded, out: np.ndarray, first: int, last: int, n_jobs: int | None = 1) -> None:
        if table.n_rows < FEWEST_BLOCK_ROWS or last - first < self.n_trees:
            return self._distinct.route(table, out, first, last, n_jobs)
        (common, widened), linkage, n_threads = self._widened, self.model.linkage, count_threads(n_jobs)
        valued, tested = self._distinct.model.trees.aggregates.columns_read
        prepare_fields(linkage, table.linked, valued, tested, n_threads)

        def work(evaluator: Evaluator, run: tuple[int, int]) -> None:
            block = table.take(slice(*run))
            columns = [*block.each_column(), *evaluator.columns(0, len(common), *run)]
            widened.route(Encoded(columns, block.n_rows, block.linked), out[slice(*run)], first, last)

        step = min(CELLS_PER_BLOCK // max(len(common), 1), table.n_rows // n_threads + 1, MOST_ROWS)
        blocks = runs(table.n_rows, max(step, FEWEST_ROWS))
        Evaluators(common, linkage, table.linked, min(n_threads, len(blocks))).map(work, blocks)
        return None


def _cost(selections: np.ndarray) -> np.ndarray:
    """Of each aggregate's selection, in columns: a further function of the same values costs about half."""
    return (1 + np.bincount(selections)[selections]) / 2
