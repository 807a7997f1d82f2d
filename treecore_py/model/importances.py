"""Which columns the trees split on, and to what effect."""

import numpy as np

from treecore.importances import gain_shares
from treecore_py.model.trees import OBLIQUE, SUBSET, THRESHOLD, Trees, spans

__all__ = ["columns_used", "gain_shares"]


def columns_used(trees: Trees, tree: int) -> np.ndarray:
    """The columns that one tree splits on, alone or as terms of a sum."""
    nodes = slice(trees.start[tree], trees.start[tree + 1])
    kind, feature = trees.kind[nodes], trees.feature[nodes]
    _, terms = spans(trees.sums.start, feature[kind == OBLIQUE])
    return np.union1d(feature[(kind == THRESHOLD) | (kind == SUBSET)], trees.sums.column[terms])
