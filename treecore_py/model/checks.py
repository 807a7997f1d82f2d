"""Checks of a model that came from outside, after which no kernel can read out of bounds."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, get_args

import numpy as np

from treecore_py.data.schema import LEVELLED, MOST_CODES, Column, Kind, Schema
from treecore_py.data.values import KINDS
from treecore_py.model.model import Model
from treecore_py.model.trees import AGGREGATE, LEAF, OBLIQUE, SUBSET, THRESHOLD, Lists, Sums, Trees

NODE_ARRAYS = {
    "kind": np.uint8,
    "feature": np.int32,
    "child": np.int32,
    "threshold": np.float64,
    "gaps": np.uint16,
    "weight": np.float64,
    "gain": np.float32,
}
COLUMN_KINDS = get_args(Kind)
BLOCK_NODES = 1 << 15  # trees are checked in runs whose temporary arrays stay in the cache


def require(condition: Any, fault: str) -> None:
    """Raise ValueError with the message `fault` unless `condition` holds."""
    if not condition:
        raise ValueError(fault)


def check_array(array: Any, name: str, dtype: Any, *shape: int | None) -> None:
    """`array` must have this dtype and shape, in which None allows any length."""
    if type(array) is not np.ndarray or array.dtype != dtype:
        raise ValueError(f"{name} is not an array of {np.dtype(dtype)}")
    found = array.shape
    if len(found) != len(shape) or any(n not in (None, m) for n, m in zip(shape, found, strict=True)):
        raise ValueError(f"{name} has shape {found}, not {shape}")


def check_offsets(start: Any, name: str, total: int) -> None:
    """`start` must be int64 offsets that never fall, from 0 to `total`."""
    check_array(start, name, np.int64, None)
    ends = len(start) and start[0] == 0 and start[-1] == total
    require(ends and (start[:-1] <= start[1:]).all(), f"{name} does not rise from 0 to {total}")


def check_indices(indices: np.ndarray, name: str, size: Any) -> None:
    """Each of `indices` must be a whole number from 0 to `size` - 1. `size` may be one for each index."""
    if not indices.size:
        return
    require(((indices >= 0) & (indices < size)).all(), f"{name} is out of range")
    require(
        indices.dtype.kind != "f" or (indices == np.floor(indices)).all(), f"{name} is not a whole number"
    )


def check_model(model: Model) -> None:
    """Raise ValueError, naming the fault, unless every type, shape and index of `model` is sound."""
    require(isinstance(model, Model), "the model is missing")
    check_schema(model.schema)
    check_directions(model.directions, model.schema.columns)
    check_array(model.baseline, "baseline", np.float64, None)
    _check_link(model)
    _check_layout(model.trees, len(model.baseline))
    trees, columns = model.trees, _ColumnKinds(model.schema)
    _check_side_tables(model, columns)
    firsts = trees.start.searchsorted(np.arange(0, len(trees.kind), BLOCK_NODES))
    for first, last in pairwise(sorted({*firsts.tolist(), len(trees)})):
        _check_nodes(trees, trees.start[first : last + 1], columns)


def check_schema(schema: Any) -> None:
    """`schema` must be a Schema of sound columns with distinct names."""
    require(isinstance(schema, Schema), "the schema is missing")
    columns, labels = schema.columns, schema.columns.labels
    check_array(columns.boolean, "boolean", np.bool_, None)
    if labels is not None:
        named = type(labels) is list and len(labels) == len(columns) and set(map(type, labels)) <= {str}
        require(named, "a column has no name")
        require(len(set(labels)) == len(labels), "two columns have one name")
    require(type(columns.special) is dict, "the schema is missing")
    last = -1
    for j, column in columns.special.items():
        check_column(column)
        require(
            type(j) is int and last < j < len(columns) and column.name == columns.name(j),
            "a column is out of place",
        )
        last = j


def check_column(column: Any) -> None:
    """`column` must be a Column of a known kind, with distinct levels and ascending codes."""
    if not (isinstance(column, Column) and isinstance(column.name, str)):
        raise ValueError("a column has no name")
    if not (isinstance(column.kind, str) and column.kind in COLUMN_KINDS):
        raise ValueError(f"column {column.name!r} has an unknown kind")
    if not (type(column.levels) is tuple is type(column.codes)):
        raise ValueError(f"column {column.name!r} lacks its levels or codes")
    if column.levels or column.codes:
        _check_levels_and_codes(column)


def _check_levels_and_codes(column: Column) -> None:
    levels, codes, where = column.levels, column.codes, f"column {column.name!r}"
    if levels:
        plain = all(issubclass(cls, (str, np.generic, *KINDS)) for cls in column.level_types)
        distinct = plain and len(column.positions) == len(levels)
        require(distinct and column.kind in LEVELLED, f"{where} has impossible levels")
    if codes:
        numbers = all(isinstance(code, float | int) and code == code for code in codes)
        ascending = numbers and all(low < high for low, high in pairwise(codes))
        allowed = len(codes) <= MOST_CODES and column.kind != "category"
        require(ascending and allowed, f"{where} has impossible missing-value codes")
    if codes and column.kind == "ordered":
        check_indices(np.array(codes, np.float64), f"a missing-value code of {where}", len(levels))


def check_directions(directions: Any, columns: Sequence[Column]) -> None:
    """`directions` must be -1, 0 or +1 for each column, and 0 for an unordered category."""
    check_array(directions, "directions", np.int8, len(columns))
    require(((directions >= -1) & (directions <= 1)).all(), "a direction is not -1, 0 or +1")
    directed = np.flatnonzero(directions).tolist()
    require(all(columns[j].kind != "category" for j in directed), "a category has a direction")


def check_lists(lists: Any, name: str) -> None:
    """`lists` must be Lists, each strictly ascending."""
    require(isinstance(lists, Lists), f"{name} is missing")
    check_array(lists.items, f"{name}.items", np.float64, None)
    check_offsets(lists.start, f"{name}.start", len(lists.items))
    rises = np.ones(len(lists.items) + 1, bool)
    rises[1:-1] = lists.items[1:] > lists.items[:-1]
    rises[lists.start] = True
    require(rises.all() and not np.isnan(lists.items).any(), f"{name} is not ascending")


class _ColumnKinds:
    def __init__(self, schema: Schema) -> None:
        self.unordered = np.zeros(len(schema.columns), bool)
        # Converted models also split plain numbers by subsets, of whole numbers that float32 holds.
        self.n_levels = np.where(schema.columns.boolean, 0, 2**24)
        for j, column in schema.special.items():
            self.unordered[j], self.n_levels[j] = column.kind == "category", len(column.levels)


def _check_link(model: Model) -> None:
    link, classes, n_outputs = model.link, model.classes, len(model.baseline)
    require(
        isinstance(model.divisor, float | int) and 0 < model.divisor < 2**63, "the divisor is not positive"
    )
    require(classes is None or (type(classes) is np.ndarray and classes.ndim == 1), "classes is not a vector")
    n_classes = 0 if classes is None else len(classes)
    expected = {
        "identity": n_outputs,
        "sorted": n_outputs,
        "exp": 1,
        "logit": 1,
        "softmax": n_classes,
        "shares": n_classes,
        "at_least": n_classes - 1,
    }
    require(isinstance(link, str) and link in expected, "the link is unknown")
    require(n_outputs == expected[link] and n_outputs, f"the link {link!r} cannot have {n_outputs} outputs")
    classifies = link not in ("identity", "sorted", "exp")
    require(n_classes if classifies else classes is None, f"the classes do not suit the link {link!r}")
    if link == "logit" or model.cuts is not None:
        check_array(model.cuts, "cuts", np.float64, n_classes - 1)
        require(model.cuts is not None and (model.cuts[:-1] <= model.cuts[1:]).all(), "cuts is not ascending")
    if model.costs is not None:
        require(classifies, "there are costs but no classes")
        check_array(model.costs, "costs", np.float64, n_classes, n_classes)


def _check_layout(trees: Trees, n_outputs: int) -> None:
    require(isinstance(trees, Trees), "the trees are missing")
    check_array(trees.kind, "kind", np.uint8, None)
    n_nodes = len(trees.kind)
    for name, dtype in NODE_ARRAYS.items():
        check_array(getattr(trees, name), name, dtype, n_nodes)
    if trees.impurity is not None:
        check_array(trees.impurity, "impurity", np.float64, n_nodes)
    check_offsets(trees.start, "start", n_nodes)
    require(np.diff(trees.start).all(), "a tree has no nodes")
    check_array(trees.values, "values", np.float64, None, None)
    width = trees.values.shape[1]
    require(1 <= width <= n_outputs, f"values has {width} columns for {n_outputs} outputs")
    check_array(trees.output, "output", np.int32, len(trees))
    check_indices(trees.output, "a tree's output", n_outputs - width + 1)


def _check_side_tables(model: Model, columns: _ColumnKinds) -> None:
    trees = model.trees
    check_lists(trees.subsets, "subsets")
    check_indices(trees.subsets.items, "a level of a subset", columns.n_levels.max(initial=0))
    _check_sums(trees.sums, "sums", columns)
    if trees.slopes is not None:
        _check_sums(trees.slopes, "slopes", columns)
        require(trees.values.shape == (len(trees.slopes), 1), "slopes does not have one sum for each value")
    require(model.linkage is None or hasattr(model.linkage, "links"), "the linked tables are missing")
    if trees.aggregates is not None:
        require(
            model.linkage is not None and hasattr(trees.aggregates, "take"), "aggregates lack their tables"
        )
        trees.aggregates.check(model.linkage)


def _check_sums(sums: Any, name: str, columns: _ColumnKinds) -> None:
    require(isinstance(sums, Sums), f"{name} is missing")
    check_array(sums.column, f"{name}.column", np.int32, None)
    check_array(sums.weight, f"{name}.weight", np.float64, len(sums.column))
    check_array(sums.fill, f"{name}.fill", np.float64, len(sums.column))
    check_offsets(sums.start, f"{name}.start", len(sums.column))
    check_indices(sums.column, f"a column of {name}", len(columns.unordered))
    require(not columns.unordered[sums.column].any(), f"{name} has a category as a term")


def _check_nodes(trees: Trees, start: np.ndarray, columns: _ColumnKinds) -> None:
    """Checks the run of trees whose offsets are `start`."""
    nodes = slice(start[0], start[-1])
    kind, feature, threshold = trees.kind[nodes], trees.feature[nodes], trees.threshold[nodes]
    require(kind.max() <= AGGREGATE, "a node has an unknown kind")
    splits = np.flatnonzero(kind != LEAF)
    _check_children(splits, trees.child[nodes].take(splits), start - start[0])
    require(not np.isnan(threshold.take(splits)).any(), "a threshold is NaN")

    sizes = np.zeros(AGGREGATE + 1, np.int64)
    sizes[LEAF], sizes[OBLIQUE] = len(trees.values), len(trees.sums)
    sizes[THRESHOLD] = sizes[SUBSET] = len(columns.n_levels)
    sizes[AGGREGATE] = 0 if trees.aggregates is None else len(trees.aggregates)
    check_indices(feature, "a node's column, rule or row of values", sizes.take(kind))

    if columns.unordered.any():
        cuts = np.flatnonzero((kind == THRESHOLD) & (threshold != np.inf))
        require(not columns.unordered[feature[cuts]].any(), "a category is split at a threshold")
    if len(at := np.flatnonzero(kind == SUBSET)):
        _check_subsets(trees.subsets, threshold[at], columns.n_levels[feature[at]])


def _check_children(splits: np.ndarray, child: np.ndarray, start: np.ndarray) -> None:
    per_tree = np.diff(np.searchsorted(splits, start))
    left = child + np.repeat(start[:-1], per_tree)
    require((left > splits).all(), "a child does not come after its parent, which allows a cycle")
    require((left + 1 < np.repeat(start[1:], per_tree)).all(), "a child index is out of range")
    reached = np.zeros(start[-1], bool)
    reached[start[:-1]] = reached[left] = reached[1:][left] = True
    # With as many links as nodes, reaching every node means that none is reached twice.
    one_each = 2 * len(splits) + len(per_tree) == len(reached) and reached.all()
    require(one_each, "a node does not have exactly one parent")


def _check_subsets(subsets: Lists, numbers: np.ndarray, n_levels: np.ndarray) -> None:
    require(n_levels.all(), "a column without levels is split by a subset")
    check_indices(numbers, "a node's subset", len(subsets))
    first, stop = (subsets.start[numbers.astype(np.int64) + end] for end in (0, 1))
    filled = first < stop
    check_indices(subsets.items[stop[filled] - 1], "a level of a subset", n_levels[filled])
