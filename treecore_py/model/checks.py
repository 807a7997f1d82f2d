"""Checks of a model that came from outside, after which no kernel can read out of bounds."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, get_args

import numpy as np

from treecore.checks import check_levels, check_nodes, each_ascends, rises, within
from treecore.storage import as_integers
from treecore_py.data.schema import LEVELLED, MOST_CODES, Column, ColumnList, Kind, Schema
from treecore_py.data.values import KINDS
from treecore_py.model.model import Model
from treecore_py.model.predictor import count_levels
from treecore_py.model.trees import SUBSET, Lists, Sums, Trees

F8, I4, I8 = map(np.dtype, ("f8", "i4", "i8"))  # compared faster than NumPy's scalar classes are
NODE_ARRAYS = {
    "kind": np.dtype("u1"),
    "feature": I4,
    "child": I4,
    "threshold": F8,
    "gaps": np.dtype("u2"),
    "weight": F8,
    "gain": np.dtype("f4"),
}
COLUMN_KINDS = get_args(Kind)


def require(condition: Any, fault: str) -> None:
    """Raise ValueError with the message `fault` unless `condition` holds."""
    if not condition:
        raise ValueError(fault)


def check_array(array: Any, name: str, dtype: Any, *shape: int | None) -> None:
    """`array` must have this dtype and shape, in which None allows any length."""
    if type(array) is not np.ndarray or array.dtype != dtype:
        raise ValueError(f"{name} is not an array of {np.dtype(dtype)}")
    found = array.shape
    if found == shape or (shape == (None,) and len(found) == 1):
        return
    if len(found) != len(shape) or any(n not in (None, m) for n, m in zip(shape, found, strict=True)):
        raise ValueError(f"{name} has shape {found}, not {shape}")


def check_offsets(start: Any, name: str, total: int) -> None:
    """`start` must be int64 offsets that never fall, from 0 to `total`."""
    check_array(start, name, I8, None)
    if not rises(start, total):
        raise ValueError(f"{name} does not rise from 0 to {total}")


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
    check_array(model.baseline, "baseline", F8, None)
    _check_link(model)
    _check_layout(model.trees, len(model.baseline))
    _check_side_tables(model)
    check_nodes(model.trees, len(model.directions), len(model.baseline))
    _check_levels(model.trees, model.schema)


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
        require(column.kind in LEVELLED and _are_distinct_levels(levels), f"{where} has impossible levels")
    if codes:
        numbers = all(isinstance(code, float | int) and code == code for code in codes)
        ascending = numbers and all(low < high for low, high in pairwise(codes))
        allowed = len(codes) <= MOST_CODES and column.kind != "category"
        require(ascending and allowed, f"{where} has impossible missing-value codes")
    if codes and column.kind == "ordered":
        check_indices(np.array(codes, np.float64), f"a missing-value code of {where}", len(levels))


def _are_distinct_levels(levels: tuple[Any, ...]) -> bool:
    numbers = as_integers(levels)
    if numbers is not None and (numbers[:-1] < numbers[1:]).all():
        return True
    plain = all(issubclass(cls, (str, np.generic, *KINDS)) for cls in set(map(type, levels)))
    return plain and len(set(levels)) == len(levels)


def check_directions(directions: Any, columns: Sequence[Column]) -> None:
    """`directions` must be -1, 0 or +1 for each column, and 0 for an unordered category."""
    check_array(directions, "directions", np.int8, len(columns))
    require(within(directions, -1, 1), "a direction is not -1, 0 or +1")
    described = columns.special.items() if isinstance(columns, ColumnList) else enumerate(columns)
    for j, column in described:
        require(column.kind != "category" or not directions[j], "a category has a direction")


def check_lists(lists: Any, name: str) -> None:
    """`lists` must be Lists, each strictly ascending."""
    require(isinstance(lists, Lists), f"{name} is missing")
    check_array(lists.items, f"{name}.items", F8, None)
    check_offsets(lists.start, f"{name}.start", len(lists.items))
    require(not lists.items.size or each_ascends(lists.start, lists.items), f"{name} is not ascending")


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
    cuts: Any = model.cuts
    if link == "logit" or cuts is not None:
        check_array(cuts, "cuts", F8, n_classes - 1)
        require(n_classes < 3 or (cuts[:-1] <= cuts[1:]).all(), "cuts is not ascending")
    if model.costs is not None:
        require(classifies, "there are costs but no classes")
        check_array(model.costs, "costs", F8, n_classes, n_classes)


def _check_layout(trees: Trees, n_outputs: int) -> None:
    require(isinstance(trees, Trees), "the trees are missing")
    check_array(trees.kind, "kind", np.uint8, None)
    n_nodes = len(trees.kind)
    for name, dtype in NODE_ARRAYS.items():
        check_array(getattr(trees, name), name, dtype, n_nodes)
    if trees.impurity is not None:
        check_array(trees.impurity, "impurity", F8, n_nodes)
    check_offsets(trees.start, "start", n_nodes)
    check_array(trees.values, "values", F8, None, None)
    width = trees.values.shape[1]
    require(1 <= width <= n_outputs, f"values has {width} columns for {n_outputs} outputs")
    check_array(trees.output, "output", I4, len(trees))


def _check_side_tables(model: Model) -> None:
    trees = model.trees
    check_lists(trees.subsets, "subsets")
    _check_sums(trees.sums, "sums", model.schema)
    if trees.slopes is not None:
        _check_sums(trees.slopes, "slopes", model.schema)
        require(trees.values.shape == (len(trees.slopes), 1), "slopes does not have one sum for each value")
    require(model.linkage is None or hasattr(model.linkage, "links"), "the linked tables are missing")
    if trees.aggregates is not None:
        require(
            model.linkage is not None and hasattr(trees.aggregates, "take"), "aggregates lack their tables"
        )
        trees.aggregates.check(model.linkage)


def _check_sums(sums: Any, name: str, schema: Schema) -> None:
    require(isinstance(sums, Sums), f"{name} is missing")
    check_array(sums.column, f"{name}.column", I4, None)
    check_array(sums.weight, f"{name}.weight", F8, len(sums.column))
    check_array(sums.fill, f"{name}.fill", F8, len(sums.column))
    check_offsets(sums.start, f"{name}.start", len(sums.column))
    if len(sums.column):
        check_indices(sums.column, f"a column of {name}", len(schema.columns))
        require(not count_levels(schema)[sums.column].any(), f"{name} has a category as a term")


def _check_levels(trees: Trees, schema: Schema) -> None:
    if not (schema.special or len(trees.subsets) or SUBSET in trees.kind.tobytes()):
        return
    # Converted models also split plain numbers by subsets, of whole numbers that float32 holds.
    n_levels = np.where(schema.columns.boolean, 0, 2**24)
    for j, column in schema.special.items():
        n_levels[j] = len(column.levels)
    check_indices(trees.subsets.items, "a level of a subset", n_levels.max(initial=0))
    check_levels(trees, n_levels, (count_levels(schema) > 0).view(np.uint8))
