"""Bagging: each tree's sample, growing the trees on threads or workers, and what the rows left out say."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from joblib.parallel import get_active_backend
from scipy import sparse
from sklearn.utils.parallel import Parallel, delayed

from treecore.sampling import bootstrap, seed_at, uniforms
from treecore_py.data.encoded import Encoded
from treecore_py.growth.grower import Grower, Grown, Sample
from treecore_py.growth.policy import CACHED_ROWS
from treecore_py.growth.progress import Progress
from treecore_py.growth.targets import Target
from treecore_py.large.budget import within_budget
from treecore_py.model.importances import columns_used
from treecore_py.model.model import Model
from treecore_py.threads import SERIAL_CELLS, count_threads, map_threads, runs

Finished = TypeVar("Finished")
MOST_TREES_AT_ONCE, FEWEST_BATCHES = 8, 12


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


def batches(trees: range, n_rows: int, n_columns: int) -> list[range]:
    """Small trees grow several at once, to share each kernel call, unless that would leave threads idle."""
    worth_sharing = max(len(trees) // FEWEST_BATCHES, SERIAL_CELLS // (n_rows * max(n_columns, 1)))
    at_once = max(1, min(MOST_TREES_AT_ONCE, CACHED_ROWS // n_rows, worth_sharing))
    return [trees[a:b] for a, b in runs(len(trees), at_once)]


def grow_forest(
    grower: Grower,
    bags: Bags,
    trees: range,
    finish: Callable[[Grown], Finished],
    n_threads: int,
    verbose: bool | None,
) -> list[Finished]:
    """`finish` of each batch of trees, in order."""
    with Progress(len(trees), verbose) as progress:

        def grow_batch(batch: range) -> Finished:
            seeds = np.array([bags.tree_seed(tree) for tree in batch], np.uint64)
            grown = grower.grow([bags.sample(tree) for tree in batch], seeds)
            progress.advance(len(batch))
            return finish(grown)

        return map_threads(grow_batch, batches(trees, bags.n_rows, grower.codes.n_columns), n_threads)


def spread_forest(
    make_grower: Callable[[int], Grower],
    bags: Bags,
    trees: range,
    finish: Callable[[Grown], Finished],
    n_jobs: int | None,
    verbose: bool | None,
) -> list[Finished]:
    """`grow_forest`, on the joblib backend that the user chose, if any. `make_grower` takes its threads."""
    backend, chosen_jobs = get_active_backend(prefer="threads")
    if getattr(backend, "supports_sharedmem", False) or not trees:
        n_threads = count_threads(n_jobs)
        return grow_forest(make_grower(n_threads), bags, trees, finish, n_threads, verbose)
    n_workers = backend.effective_n_jobs(n_jobs or chosen_jobs or -1)
    each = math.ceil(len(trees) / n_workers)
    jobs = (delayed(grow_share)(make_grower, bags, trees[a:b], finish) for a, b in runs(len(trees), each))
    return [batch for share in Parallel(n_workers, batch_size=1)(jobs) for batch in share]


def grow_share(
    make_grower: Callable[[int], Grower], bags: Bags, trees: range, finish: Callable[[Grown], Finished]
) -> list[Finished]:
    """One worker's trees. It bins the table for itself."""
    with within_budget():
        return grow_forest(make_grower(1), bags, trees, finish, 1, False)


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


def shuffles(table: Encoded, columns: np.ndarray, order: np.ndarray) -> Iterator[tuple[int, Any, Encoded]]:
    """For each column in turn, the rows that change and those rows with it in `order`. Writes to `table`."""
    for j, column in zip(columns, table.select(columns).each_column(), strict=True):
        intact = column.copy()
        column[:] = intact[order]
        yield j, slice(None), table
        column[:] = intact


def sparse_shuffles(
    table: Encoded, columns: np.ndarray, order: np.ndarray
) -> Iterator[tuple[int, Any, Encoded]]:
    for j, column in zip(columns, table.select(columns).each_column(), strict=True):
        at = np.flatnonzero(column[order] != column)
        if len(at):
            others = table.data[at]
            others.data[others.indices == j] = 0
            cells = column[order[at]], np.full(len(at), j), np.arange(len(at) + 1)
            changed = others + sparse.csr_array(cells, others.shape)
            yield j, at, Encoded(changed, len(at), None if table.linked is None else table.linked.take(at))


def out_of_bag_importances(
    model: Model, table: Encoded, target: Target, bags: Bags, n_threads: int
) -> np.ndarray:
    """Per column, the mean rise in a tree's loss on its left-out rows when that column is shuffled."""

    def rises(tree: int) -> np.ndarray:
        rows, result = bags.left_out(tree), np.zeros(len(model.schema.columns))
        if len(rows) == 0:
            return result
        part, shuffle = table.take(rows), np.argsort(uniforms(bags.tree_seed(tree), 0, len(rows)))
        weights = np.ones(len(rows)) if target.weights is None else target.weights[rows]
        intact = target.errors(tree_scores(model, part, tree), rows)
        for j, at, changed in (sparse_shuffles if part.sparse else shuffles)(
            part, columns_used(model.trees, tree), shuffle
        ):
            rise = target.errors(tree_scores(model, changed, tree), rows[at]) - intact[at]
            result[j] = np.sum(rise * weights[at]) / weights.sum()
        return result

    return np.mean(list(each_tree(rises, len(model.trees), n_threads)), axis=0)
