"""Growing a tree with its pruning path, and scoring every size of it on rows that were held out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from treecore_py.growth.grower import Grower, Sample
from treecore_py.growth.objectives import Objective
from treecore_py.growth.subtrees import Subtrees
from treecore_py.model.trees import LEAF
from treecore_py.threads import check_stop, map_threads

Fold = tuple[Sample, np.ndarray]  # the rows to grow on, and the rows to score
MOST_PROJECTED = 40  # sizes that are scored under constraints, where each needs a projection of its own
SAME_LOSS = 1e-13  # relative
FLAT_LOSS = 0.002  # relative: projection pools what pruning would cut, so large monotone trees score alike


@dataclass(frozen=True)
class Pruner:
    """Threads may share it."""

    grower: Grower
    objective: Objective

    def grow(self, sample: Sample, n_threads: int) -> Subtrees:
        """The seed only breaks ties and draws rules. It is fixed, so that an unpruned tree is repeatable."""
        target = self.grower.target
        grown = self.grower.grow([sample], np.zeros(1, np.uint64), n_threads)
        source, tree = grown.layout()
        tree, gains = self.objective.fill(grown, source, tree)
        splits = tree.kind != LEAF
        tree = replace(tree, feature=np.where(splits, tree.feature, np.arange(len(splits), dtype=np.int32)))
        return Subtrees(
            self.grower.predictors.inputs.model(tree, **target.model_fields()),
            gains * splits / tree.weight[0],
            grown.nodes.field("direction", source) * splits,
            float(self.objective.gain_unit),
            target.statistics.criterion == "absolute_error",
        )

    def cross_validate(self, subtrees: Subtrees, folds: list[Fold], n_threads: int) -> np.ndarray:
        """The mean held-out loss at each of `subtrees.steps`, and its standard error; NaN if not scored.

        A subtree is best over a range of prices, and each fold's tree is pruned at the middle of that range.
        """
        steps = subtrees.steps
        roots = np.sqrt(np.maximum(steps, 0))
        middles = np.concatenate([steps[:1], roots[1:-1] * roots[2:], [np.finfo(float).max]])[-len(steps) :]
        scored = np.arange(len(steps))
        if self.grower.predictors.inputs.constrained and len(steps) > MOST_PROJECTED:
            sizes = subtrees.count_leaves(steps)
            scored = np.unique(np.searchsorted(-sizes, -spaced_sizes(sizes[0])))
        each = max(1, n_threads // len(folds))
        sums = sum(map_threads(lambda fold: self._score(fold, middles[scored], each), folds, n_threads))
        weights = np.concatenate([self._weights(rows) for _, rows in folds])
        mean, mean_square = np.transpose(sums) / weights.sum()
        result = np.full((2, len(steps)), np.nan)
        share = np.sum((weights / weights.sum()) ** 2)
        result[:, scored] = mean, np.sqrt(np.maximum(mean_square - mean**2, 0) * share)
        return result

    def _weights(self, rows: np.ndarray) -> np.ndarray:
        weights = self.grower.target.weights
        return np.ones(len(rows)) if weights is None else weights[rows]

    def _score(self, fold: Fold, prices: np.ndarray, n_threads: int) -> np.ndarray:
        """The weighted sums of the held-out losses and of their squares, (prices, 2). Prices ascend."""
        sample, rows = fold
        subtrees, inputs = self.grow(sample, n_threads), self.grower.predictors.inputs
        nodes = subtrees.full.predictor.leaves(inputs.table.take(rows))[:, 0].astype(np.intp)
        if inputs.constrained:
            return self._score_each_size(subtrees, rows, nodes, prices)
        return subtrees.sum_leaves(self._score_each_node(subtrees, rows, nodes), prices)

    def _score_each_node(self, subtrees: Subtrees, rows: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """The two sums for every node, over the rows that pass through it."""
        sums, weights = np.zeros((2, len(subtrees.gain))), self._weights(rows)
        scorer = self.objective.scorer(subtrees.full)
        while len(rows):
            check_stop()
            losses = self.objective.losses(subtrees.full, scorer(nodes, rows), rows)
            np.add.at(sums[0], nodes, weights * losses)
            np.add.at(sums[1], nodes, weights * losses**2)
            below = np.flatnonzero(nodes)
            rows, weights, nodes = rows[below], weights[below], subtrees.parent[nodes[below]]
        return sums.T

    def _score_each_size(
        self, subtrees: Subtrees, rows: np.ndarray, nodes: np.ndarray, prices: np.ndarray
    ) -> np.ndarray:
        """The two sums for each price, whose subtree is projected. `nodes` climb as the tree shrinks."""
        weights, sums, place = self._weights(rows), {}, np.empty(len(subtrees.gain), np.intp)
        sizes = subtrees.count_leaves(prices).tolist()
        for price, size in zip(prices, sizes, strict=True):
            if size not in sums:
                check_stop()
                subtrees.climb(nodes, price)
                kept, child = subtrees.shape(price)
                place[kept] = np.arange(len(kept))
                raw = subtrees.values(kept, child).take(place[nodes], axis=0)
                losses = self.objective.losses(subtrees.full, raw, rows)
                sums[size] = (weights * losses).sum(), (weights * losses**2).sum()
        return np.array([sums[size] for size in sizes])


def spaced_sizes(largest: int) -> np.ndarray:
    """Every small number of leaves, and then steps of a constant factor."""
    few = MOST_PROJECTED // 3
    return np.append(np.arange(1, few), np.geomspace(few, largest, MOST_PROJECTED - few + 1))


def choose_step(loss: np.ndarray, error: np.ndarray, one_standard_error: bool, constrained: bool) -> int:
    """The smallest subtree that is as good as the best, or else within one standard error of it."""
    best = np.nanargmin(loss)
    slack = SAME_LOSS * abs(loss[best])
    if one_standard_error:
        slack += error[best]
    elif constrained:
        slack += FLAT_LOSS * min(abs(loss[best]), loss[-1] - loss[best])
    return int(np.flatnonzero(loss <= loss[best] + slack)[-1])


def deal(labels: np.ndarray | None, n_rows: int, seed: int) -> np.ndarray:
    """The rows in a random order, class by class, so that taking every k-th keeps the classes' shares."""
    order = np.random.default_rng(seed).permutation(n_rows)
    return order if labels is None else order[np.argsort(labels[order], kind="stable")]


def leaving_out(rows: np.ndarray, n_rows: int) -> Fold:
    out = np.zeros(n_rows, bool)
    out[rows] = True
    return (np.flatnonzero(~out), None), np.flatnonzero(out)


def list_pairs(cv: Any, X: Any, y: Any) -> list[Any]:
    """The (train, test) pairs of a splitter, or of anything that holds them."""
    if not hasattr(cv, "split"):
        return list(cv)
    try:
        return list(cv.split(X, y))
    except ValueError as error:
        raise ValueError(
            f"cv cannot split these rows: {error} If it needs groups, pass list(cv.split(X, y, groups))"
        ) from error


def read_folds(pairs: Any, n_given: int, rows: np.ndarray | None) -> list[Fold]:
    """From (train, test) positions among the `n_given` rows, of which only `rows` have weight."""
    folds: list[Fold] = []
    for pair in pairs:
        parts = [np.asarray(part) for part in pair] if np.iterable(pair) else []
        if len(parts) != 2 or not all(_are_positions(part, n_given) for part in parts):
            raise ValueError(f"cv must give (train, test) pairs of row positions from 0 to {n_given - 1}")
        counts = np.array([np.bincount(part.astype(np.intp), minlength=n_given) for part in parts])
        train, test = counts if rows is None else counts[:, rows]
        if train.any() and test.any():
            times = None if train.max() == 1 else train[train > 0].astype(float)
            folds.append(((np.flatnonzero(train), times), np.arange(len(test)).repeat(test)))
    if not folds:
        raise ValueError(
            "cv gives no fold with rows of some weight on both sides; is it a used-up generator?"
        )
    return folds


def _are_positions(part: np.ndarray, n_rows: int) -> bool:
    whole = part.ndim == 1 and (part.dtype.kind in "iu" or not part.size)
    return whole and bool(((part >= 0) & (part < n_rows)).all())
