"""Checks of a stream's state that came from a file, after which no kernel can read or write out of bounds."""

from typing import TYPE_CHECKING

import numpy as np

from treecore.nodes import NODE
from treecore_py.model.checks import (
    check_array,
    check_directions,
    check_indices,
    check_lists,
    check_model,
    check_schema,
    require,
)
from treecore_py.model.predictor import count_levels
from treecore_py.model.trees import LEAF, SUBSET, THRESHOLD

if TYPE_CHECKING:
    from treecore_py.stream.state import Stream


def check_stream(stream: "Stream", sample_rows: int) -> None:
    check_schema(stream.schema)
    check_directions(stream.directions, stream.schema.columns)
    require(type(stream.n_rows) is int and 0 < stream.n_rows < 2**52, "the number of rows is impossible")
    require(type(stream.classes) is np.ndarray and stream.classes.ndim == 1, "classes is not a vector")
    n_columns, n_classes = len(stream.directions), len(stream.classes)
    require(
        n_columns and n_classes and type(stream.ordered) is bool, "the columns or the classes are missing"
    )
    if stream.costs is not None:
        check_array(stream.costs, "costs", np.float64, n_classes, n_classes)
    check_array(stream.sample, "sample", np.float64, sample_rows, n_columns)
    check_array(stream.first_weights, "first_weights", np.float64, sample_rows)
    check_array(stream.first_labels, "first_labels", np.int32, sample_rows)
    check_indices(stream.first_labels, "a label", n_classes)
    check_lists(stream.edges, "edges")
    unordered = np.array(count_levels(stream.schema)) > 0
    require(np.array_equal(np.diff(stream.edges.start) == 0, unordered), "the bins do not suit the columns")
    check_array(stream.totals, "totals", np.float64, None, n_classes)
    n_codes = stream.binning.n_codes.sum()
    check_array(stream.histograms, "histograms", np.float64, len(stream.totals), n_codes, n_classes)
    for weights in (stream.first_weights, stream.totals, stream.histograms):
        require(weights.size and 0 <= weights.min() <= weights.max() < np.inf, "a weight is impossible")
    _check_nodes(stream, unordered)
    check_model(stream.model)


def _check_nodes(stream: "Stream", unordered: np.ndarray) -> None:
    nodes = stream.nodes
    check_array(nodes, "nodes", NODE, None)
    check_lists(stream.subsets, "subsets")
    at = np.flatnonzero(nodes["child"])
    splits, leaves = nodes[at], nodes[nodes["child"] == 0]
    paired = len(nodes) == 2 * len(at) + 1 and np.array_equal(
        np.sort(splits["child"]), np.arange(1, len(nodes), 2)
    )
    require(paired and (splits["child"] > at).all(), "the nodes are not a tree")
    parents = np.append(-1, at[np.argsort(splits["child"])].repeat(2))
    require(np.array_equal(nodes["parent"], parents), "a node has the wrong parent")
    check_indices(splits["feature"], "a node's column", len(unordered))
    kinds = np.where(unordered[splits["feature"]], SUBSET, THRESHOLD)
    require((splits["kind"] == kinds).all() and (leaves["kind"] == LEAF).all(), "a node is of the wrong kind")
    directions = np.where(splits["threshold"] == np.inf, 0, stream.directions[splits["feature"]])
    require(
        (splits["direction"] == directions).all() and not leaves["direction"].any(), "a direction is wrong"
    )
    check_indices(splits["threshold"][kinds == SUBSET], "a node's subset", len(stream.subsets))
    slots = np.array_equal(np.sort(leaves["start"]), np.arange(len(leaves))) and len(leaves) <= len(
        stream.totals
    )
    require(slots and (stream.totals[: len(leaves)].sum(axis=1) > 0).all(), "a leaf has no rows")
    require(not stream.histograms[len(leaves) :].any(), "a histogram has no leaf")
    require((leaves["count"] >= 0).all() and (leaves["weight"] >= 0).all(), "a leaf's size is impossible")
