"""Which columns the trees split on, and to what effect."""

import numpy as np

from treecore_py.model.trees import OBLIQUE, SUBSET, THRESHOLD, Trees, spans


def credits(trees: Trees, nodes: slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
    """The column and the gain of each use of one. An oblique split's gain is shared equally by its terms."""
    kind, feature, gain = trees.kind[nodes], trees.feature[nodes], trees.gain[nodes]
    plain = (kind == THRESHOLD) | (kind == SUBSET)
    if not len(trees.sums):
        return feature[plain], gain[plain]
    oblique = kind == OBLIQUE
    start, terms = spans(trees.sums.start, feature[oblique])
    sizes = np.diff(start)
    return (
        np.concatenate([feature[plain], trees.sums.column[terms]]),
        np.concatenate([gain[plain], np.repeat(gain[oblique] / np.maximum(sizes, 1), sizes)]),
    )


def columns_used(trees: Trees, tree: int) -> np.ndarray:
    return np.unique(credits(trees, slice(trees.start[tree], trees.start[tree + 1]))[0])


def gain_shares(trees: Trees, n_columns: int) -> np.ndarray:
    """Each column's share of all the gain. What is left of 1 belongs to aggregates."""
    total = trees.gain.sum(dtype=np.float64)
    return np.bincount(*credits(trees), minlength=n_columns) / (total or 1.0)
