"""Trees as a TreeEnsemble operator."""

from dataclasses import replace
from typing import Any

import numpy as np
from onnx import TensorProto

from treecore_py.data.schema import MOST_CODES
from treecore_py.export.onnx.graph import Graph
from treecore_py.export.onnx.keys import weighted_sums, with_gaps_as
from treecore_py.model.model import Model
from treecore_py.model.trees import LEAF, OBLIQUE, SUBSET, THRESHOLD, Trees

BRANCH_LEQ, BRANCH_LT, BRANCH_MEMBER = 0, 1, 6


def raw_scores(graph: Graph, model: Model, matrix: str) -> str:
    """(rows, outputs), from the encoded columns."""
    keys, trees = _keys(graph, model, matrix)
    leaves = np.flatnonzero(trees.kind == LEAF)
    rows, owners = trees.feature[leaves], np.searchsorted(trees.start, leaves, side="right") - 1
    if not len(trees):
        scores = graph("Add", graph.zeros(matrix), model.baseline)
    elif trees.values.shape[1] == 1 and trees.slopes is None:
        scores = _ensemble(graph, keys, trees, trees.output[owners], trees.values[rows, 0], model.baseline)
    else:  # the operator's leaves hold one constant each, so it only finds the rows of `values`
        found = _ensemble(graph, keys, trees, owners, rows.astype(np.float64), np.zeros(len(trees)))
        scores = _looked_up(graph, model, matrix, graph("Cast", found, to=TensorProto.INT64))
    return scores if model.divisor == 1 else graph("Div", scores, float(model.divisor))


def _looked_up(graph: Graph, model: Model, matrix: str, rows: str) -> str:
    trees, scores = model.trees, graph.constant(model.baseline)
    spare = len(model.baseline) - trees.values.shape[1]
    tables = {
        at: graph.constant(np.pad(trees.values, [(0, 0), (at, spare - at)]))
        for at in set(trees.output.tolist())
    }
    if trees.slopes is not None:
        linear = weighted_sums(graph, matrix, model.schema, trees.slopes)
    for tree, at in enumerate(trees.output.tolist()):
        values = graph("Gather", tables[at], graph.columns(rows, tree))
        if trees.slopes is not None:
            own = graph("GatherElements", linear, graph.columns(rows, [tree]), axis=1)
            values = graph("Add", values, graph("Pad", own, [0, at, 0, spare - at]))
        scores = graph("Add", scores, values)
    return scores


def _keys(graph: Graph, model: Model, matrix: str) -> tuple[str, Trees]:
    """A matrix of keys, and the trees rewritten to test its columns with NaN as the only gap.

    A column with missing-value codes has a copy for each way of routing them, in which the gaps that go left
    are -inf and the others NaN.
    """
    trees = model.trees
    feature, gaps = trees.feature.astype(np.int64), trees.gaps & 1
    parts, width = [matrix], len(model.schema.columns)
    if len(trees.sums):
        parts.append(weighted_sums(graph, matrix, model.schema, trees.sums))
        feature[trees.kind == OBLIQUE] += width
        width += len(trees.sums)
    nodes = np.flatnonzero(trees.kind == THRESHOLD)
    nodes = nodes[np.isin(feature[nodes], [j for j, column in model.schema.special.items() if column.codes])]
    if len(nodes):
        ways, way = np.unique(feature[nodes] << 16 | trees.gaps[nodes], return_inverse=True)
        left = ways[:, None] >> np.arange(MOST_CODES + 1) & 1
        parts.append(with_gaps_as(graph, matrix, model.schema, ways >> 16, np.where(left, -np.inf, np.nan)))
        feature[nodes], gaps[nodes] = width + way, 0
    return graph.beside(parts), replace(trees, feature=feature, gaps=gaps)


def _ensemble(
    graph: Graph, keys: str, trees: Trees, targets: np.ndarray, values: np.ndarray, baseline: np.ndarray
) -> str:
    """For each target, its baseline plus the `values` of the leaves reached that have it in `targets`."""
    is_leaf, starting = trees.kind == LEAF, np.flatnonzero(baseline)
    splits, roots = np.flatnonzero(~is_leaf), trees.start[:-1]
    place = np.where(is_leaf, np.cumsum(is_leaf), np.cumsum(~is_leaf)) - 1
    left = trees.left()[splits]
    modes, thresholds, members = _tests(trees, splits)

    # A baseline, or a tree of one leaf, is a split between two equal leaves.
    lone = place[roots[is_leaf[roots]]]
    n_constants = len(starting) + len(lone)
    twins = len(values) + 2 * np.arange(n_constants)
    first = place[roots]
    first[is_leaf[roots]] = len(splits) + len(starting) + np.arange(len(lone))

    def nodes(of_splits: np.ndarray, of_constants: np.ndarray | int) -> list[int]:
        whole = np.concatenate([of_splits, np.broadcast_to(of_constants, n_constants)])
        return whole.astype(np.int64).tolist()

    sets: dict[str, Any] = {"membership_values": members} if len(members) else {}
    return graph(
        "TreeEnsemble",
        keys,
        n_targets=len(baseline),
        tree_roots=[*range(len(splits), len(splits) + len(starting)), *first.tolist()],
        nodes_featureids=nodes(trees.feature[splits], 0),
        nodes_modes=np.pad(modes, (0, n_constants)),
        nodes_splits=np.pad(thresholds, (0, n_constants)),
        nodes_missing_value_tracks_true=nodes(trees.gaps[splits], 0),
        nodes_truenodeids=nodes(place[left], twins),
        nodes_trueleafs=nodes(is_leaf[left], 1),
        nodes_falsenodeids=nodes(place[left + 1], twins + 1),
        nodes_falseleafs=nodes(is_leaf[left + 1], 1),
        leaf_targetids=np.append(targets, np.repeat(np.append(starting, targets[lone]), 2)).tolist(),
        leaf_weights=np.append(values, np.repeat(np.append(baseline[starting], values[lone]), 2)),
        **sets,
    )


def _tests(trees: Trees, splits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each split's mode and threshold, and the category sets, each ended by NaN. No set may be empty."""
    modes, thresholds = np.full(len(splits), BRANCH_LEQ, np.uint8), trees.threshold[splits]
    subset = np.flatnonzero(trees.kind[splits] == SUBSET)
    sets = trees.subsets.take(thresholds[subset].astype(np.int64))
    filled = np.diff(sets.start) > 0
    modes[subset] = np.where(filled, BRANCH_MEMBER, BRANCH_LT)
    thresholds[subset] = np.where(filled, 0, -np.inf)
    return modes, thresholds, np.insert(sets.items, sets.start[1:][filled], np.nan)
