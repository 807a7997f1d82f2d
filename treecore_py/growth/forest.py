"""Bagging: each tree's sample, growing the trees on threads, and what the rows left out say."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from treecore.sampling import bootstrap, seed_at, uniforms
from treecore_py.data.encoded import Encoded
from treecore_py.growth.grower import Grower, Grown, Sample
from treecore_py.growth.policy import CACHED_ROWS
from treecore_py.growth.progress import Progress
from treecore_py.growth.targets import Target
from treecore_py.model.importances import columns_used
from treecore_py.model.model import Model
from treecore_py.threads import map_threads, runs

Finished = TypeVar("Finished")
MOST_TREES_AT_ONCE = 8


@dataclass(frozen=True)
class Bags:
    """The sample of each tree, which can be drawn again at any time. With no `n_draws`, it is every row."""

    seed: int
    n_rows: int
    n_draws: int | None

    def tree_seed(self, tree: int) -> int:
        return seed_at(self.seed, tree)

    def sample(self, tree: int) -> Sample:
        if self.n_draws is None:
            return np.arange(self.n_rows, dtype=np.uint32), None
        return bootstrap(self.tree_seed(tree), self.n_rows, self.n_draws)

    def left_out(self, tree: int) -> np.ndarray:
        out = np.ones(self.n_rows, bool)
        out[self.sample(tree)[0]] = False
        return np.flatnonzero(out)


def grow_forest(
    grower: Grower,
    bags: Bags,
    trees: range,
    finish: Callable[[Grown], Finished],
    n_threads: int,
    verbose: bool | None,
) -> list[Finished]:
    """`finish` of each batch of trees, in order. Small trees grow several at once, to share each kernel call."""
    at_once = max(1, min(MOST_TREES_AT_ONCE, CACHED_ROWS // bags.n_rows))
    with Progress(len(trees), verbose) as progress:

        def grow_batch(batch: range) -> Finished:
            seeds = np.array([bags.tree_seed(tree) for tree in batch], np.uint64)
            grown = grower.grow([bags.sample(tree) for tree in batch], seeds)
            progress.advance(len(batch))
            return finish(grown)

        return map_threads(grow_batch, [trees[a:b] for a, b in runs(len(trees), at_once)], n_threads)


def tree_scores(model: Model, table: Encoded, tree: int) -> np.ndarray:
    scores = np.zeros((table.n_rows, len(model.baseline)))
    model.predictor.route(table, scores, tree, tree + 1)
    return scores


def each_tree(job: Callable[[int], Finished], n_trees: int, n_threads: int) -> Iterator[Finished]:
    """`job` of each tree in order, with only a few results in memory at a time."""
    for first, last in runs(n_trees, 4 * n_threads):
        yield from map_threads(job, range(first, last), n_threads)


def out_of_bag_scores(model: Model, table: Encoded, bags: Bags, n_threads: int) -> np.ndarray:
    """Each row's raw scores from the trees that never saw it; NaN if every tree did."""

    def score(tree: int) -> tuple[np.ndarray, np.ndarray]:
        rows = bags.left_out(tree)
        return rows, tree_scores(model, table.take(rows), tree)

    sums, counts = np.zeros((table.n_rows, len(model.baseline))), np.zeros((table.n_rows, 1))
    for rows, scores in each_tree(score, len(model.trees), n_threads):
        sums[rows] += scores
        counts[rows] += 1
    return np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)


def out_of_bag_importances(
    model: Model, table: Encoded, target: Target, bags: Bags, n_threads: int
) -> np.ndarray:
    """Per column, the mean rise in a tree's loss on its left-out rows when that column is shuffled."""

    def rises(tree: int) -> np.ndarray:
        rows, result = bags.left_out(tree), np.zeros(len(model.schema.columns))
        if len(rows) == 0:
            return result
        part = table.take(rows)
        columns = [np.ascontiguousarray(column) for column in part.each_column()]
        weights = None if target.weights is None else target.weights[rows]
        shuffle = np.argsort(uniforms(bags.tree_seed(tree), 0, len(rows)))

        def loss(own: list[np.ndarray]) -> float:
            scores = tree_scores(model, Encoded(own, len(rows), part.linked), tree)
            return np.average(target.errors(scores, rows), weights=weights)

        intact = loss(columns)
        for j in columns_used(model.trees, tree):
            result[j] = loss([*columns[:j], columns[j][shuffle], *columns[j + 1 :]]) - intact
        return result

    return np.mean(list(each_tree(rises, len(model.trees), n_threads)), axis=0)
