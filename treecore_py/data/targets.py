"""Targets, weights and costs."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from treecore_py.data.cells import Cells
from treecore_py.data.frames import as_frame, is_series, read_cells
from treecore_py.data.schema import NUMERIC
from treecore_py.data.text import gap_words, parse
from treecore_py.data.values import to_level


@dataclass(frozen=True, eq=False)
class Labels:
    """The classes that occur, and the class of each row."""

    classes: np.ndarray  # low to high when ordered, else sorted
    codes: np.ndarray  # int32 positions in `classes`
    ordered: bool
    stated: tuple[Any, ...] | None = None  # `class_order`, which may have classes that do not occur


def read_numbers(y: Any, n_rows: int, several: bool = False) -> np.ndarray:
    """A finite float64 target of shape (rows,). If `several`, a table gives (rows, targets)."""
    columns, table = _target_columns(y, n_rows, several)
    numbers = [_finite_numbers(cells, "y") for cells in columns]
    return np.column_stack(numbers) if several and table else numbers[0]


def read_classes(
    y: Any, n_rows: int, class_order: Any = None, constrained: bool = False, rows: np.ndarray | None = None
) -> Labels:
    """The labels of the rows at the positions `rows`, or of all."""
    [cells], _ = _target_columns(y, n_rows, several=False)
    stated = None if class_order is None else _read_class_order(class_order)
    classes, codes = _sorted_classes(cells.take(rows), rows, stated)
    if isinstance(y, np.ndarray) and y.dtype.kind in "US":
        classes = classes.astype(y.dtype)
    order = stated
    if order is None and constrained and cells.kind == "ordered":
        order = tuple(cells.levels or ())
    if order is None:
        if constrained and len(classes) > 1 and isinstance(classes[0], str | bytes):
            raise ValueError(
                "monotone_constraints need the classes in order, and text has none: pass class_order, "
                f"from low to high, with the labels {_some(classes)}"
            )
        return Labels(classes, codes, ordered=bool(constrained))
    ranks = _positions(classes, order)
    if (ranks < 0).any():
        raise ValueError(f"class_order lacks labels that y has: {_some(classes[ranks < 0])}")
    ascending = np.argsort(ranks)
    return Labels(classes[ascending], np.argsort(ascending).astype(np.int32)[codes], True, stated)


def encode_classes(labels: Labels, y: Any) -> np.ndarray:
    """The int32 position in `labels.classes` of each label of another set of rows."""
    classes = labels.classes
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype == classes.dtype and y.dtype.kind in "biu":
        codes = np.searchsorted(classes, y)  # a stream asks for every batch
        if np.array_equal(classes.take(codes, mode="clip"), y) and codes.max(initial=0) < len(classes):
            return codes.astype(np.int32)
    [cells], _ = _target_columns(y, None, several=False)
    values, positions = cells.distinct()
    codes = np.append(_positions(values, labels.classes), -1).astype(np.int32)[positions]
    for row in np.flatnonzero(codes < 0)[:1]:
        label = values[positions[row]] if positions[row] >= 0 else None
        raise ValueError(
            f"y has {label!r} in row {row}, which is not one of the classes {_some(labels.classes)}"
        )
    return codes


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """Finite float64 weights, none negative and some positive. The array may be the user's own."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    columns, table = _columns(sample_weight, n_rows, "sample_weight")
    if table:
        raise ValueError("sample_weight must be a 1d array, with one weight for each row")
    weights = _finite_numbers(columns[0], "sample_weight")
    for row in np.flatnonzero(weights < 0)[:1]:
        raise ValueError(f"sample_weight is negative in row {row}: {weights[row]}")
    if n_rows and not weights.any():
        raise ValueError("sample_weight is zero in every row")
    return weights


def apply_class_weight(weights: np.ndarray | None, labels: Labels, class_weight: Any) -> np.ndarray | None:
    """The weights of the rows of `labels`, each times its class's weight, up to a common factor."""
    if class_weight is None:
        return weights
    weights = np.ones(len(labels.codes)) if weights is None else weights / weights.max()
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(labels.codes, weights)[labels.codes]
        return np.divide(weights, totals, out=np.zeros(len(weights)), where=totals > 0)
    weights *= _class_factors(labels, class_weight)[labels.codes]
    if not weights.any():
        raise ValueError("class_weight makes the weight zero in every row")
    return weights


def normalise(weights: np.ndarray | None) -> np.ndarray | None:
    """Positive weights scaled to a mean of 1, or None if they are all the same."""
    if weights is None or weights.min() == weights.max():
        return None
    scaled = np.maximum(weights / weights.max(), np.finfo(np.float64).tiny)
    return scaled / scaled.mean()


def read_costs(cost_matrix: Any, labels: Labels, constrained: bool) -> np.ndarray | None:
    """The [true][predicted] costs in the order of `labels.classes`."""
    if cost_matrix is None:
        return None
    listed = np.sort(labels.classes) if labels.stated is None else labels.stated
    try:
        costs = np.array(cost_matrix, np.float64)
    except (TypeError, ValueError):
        raise ValueError("cost_matrix must be a square table of numbers") from None
    if costs.shape != (len(listed), len(listed)):
        raise ValueError(
            f"cost_matrix has shape {costs.shape}, but needs a row and a column for each of {_some(listed)}"
        )
    if not np.isfinite(costs).all():
        raise ValueError("cost_matrix contains NaN or infinity")
    frame = as_frame(cost_matrix)
    if frame is not None and _lists_the_classes_otherwise(frame.labels, listed):
        raise ValueError(f"the rows and columns of cost_matrix must be in the order {_some(listed)}")
    at = _positions(labels.classes, listed)
    costs = costs[np.ix_(at, at)]
    if constrained:
        _refuse_unordered_costs(costs, labels.classes.tolist())
    return costs


def _lists_the_classes_otherwise(names: list[Any], classes: Any) -> bool:
    at = _positions(names, classes)
    return names != list(range(len(names))) and bool((at >= 0).all() and (np.diff(at) < 0).any())


def _refuse_unordered_costs(costs: np.ndarray, classes: list[Any]) -> None:
    rise = np.diff(np.diff(costs, axis=1), axis=0)
    for i, k in np.argwhere(rise > 8 * np.finfo(np.float64).eps * np.abs(costs).max())[:1]:
        raise ValueError(
            f"with this cost_matrix the cheapest label is not monotone: predicting {classes[k + 1]!r} "
            f"for {classes[k]!r} adds more cost when the truth is {classes[i + 1]!r} than when it is "
            f"{classes[i]!r}. Under monotone_constraints, C[i][k+1] - C[i][k] must not rise with i"
        )


def _class_factors(labels: Labels, class_weight: Any) -> np.ndarray:
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be 'balanced' or a dict by class, not {class_weight!r}")
    factors = np.ones(len(labels.classes))
    at = _positions(list(class_weight), labels.classes)
    for (label, factor), position in zip(class_weight.items(), at, strict=True):
        if not isinstance(factor, Real) or not 0 <= float(factor) < np.inf:
            raise ValueError(f"class_weight for {label!r} must be finite and not negative, but is {factor!r}")
        if position >= 0:
            factors[position] = factor
        # A fold may lack a class. The label is a mistake only if some class is left without a weight.
        elif np.count_nonzero(at >= 0) < len(factors) and label not in (labels.stated or ()):
            raise ValueError(
                f"class_weight has {label!r}, which is not one of the classes {_some(labels.classes)}"
            )
    return factors


def _target_columns(y: Any, n_rows: int | None, several: bool) -> tuple[list[Cells], bool]:
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    columns, table = _columns(y, n_rows, "y")
    if not columns or (len(columns) > 1 and not several):
        raise ValueError(f"y should be a 1d array, but has {len(columns)} columns")
    if table and not several:
        message = "A column-vector y was passed when a 1d array was expected. Its one column is the target."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
    return columns, table


def _columns(given: Any, n_rows: int | None, what: str) -> tuple[list[Cells], bool]:
    """The columns of a vector or table, and whether it was a table."""
    if sparse.issparse(given):
        raise TypeError(f"{what} must be dense, not a sparse matrix")
    if (frame := as_frame(given)) is not None:
        columns, table = [frame.column(j) for j in range(len(frame.labels))], True
    elif is_series(given) or isinstance(given, Cells):
        columns, table = [given], False
    else:
        array = given if np.ma.is_masked(given) else np.asarray(given)
        if isinstance(given, list | tuple) and array.dtype.kind in "US":
            array = np.array(given, dtype=object)  # or NaN among text would become "nan"
        if array.ndim not in (1, 2):
            raise ValueError(f"{what} should be a 1d array, but has shape {array.shape}")
        columns, table = (list(array.T), True) if array.ndim == 2 else ([array], False)
    if columns and n_rows is not None and len(columns[0]) != n_rows:
        raise ValueError(
            f"inconsistent numbers of samples: X has {n_rows} rows, but {what} has {len(columns[0])}"
        )
    return [read_cells(column) for column in columns], table


def _finite_numbers(cells: Cells, what: str) -> np.ndarray:
    if cells.levels is not None:
        values, positions = cells.distinct()
        levels = [
            parse(level, "number") if isinstance(level, str) else level for level in map(to_level, values)
        ]
        wrong = np.array([not isinstance(level, Real | None) for level in [*levels, None]])
        for row in np.flatnonzero(wrong[positions])[:1]:
            raise ValueError(f"{what} must hold numbers, but has {values[positions[row]]!r} in row {row}")
        numbers = np.array([*levels, None], np.float64)[positions]
    elif cells.kind in NUMERIC:
        numbers = np.ascontiguousarray(cells.numbers(), np.float64)
    else:
        raise ValueError(
            f"{what} must hold numbers, not {cells.kind} values: convert it to a unit of your choice"
        )
    for row in np.flatnonzero(~np.isfinite(numbers))[:1]:
        raise ValueError(f"{what} contains {'NaN' if np.isnan(numbers[row]) else 'infinity'} in row {row}")
    return numbers


def _read_class_order(class_order: Any) -> tuple[Any, ...]:
    if isinstance(class_order, str | set | frozenset | Mapping) or not np.iterable(class_order):
        raise ValueError(f"class_order must list the classes from low to high, not {class_order!r}")
    stated = tuple(class_order)
    if len(set(map(to_level, stated))) < len(stated):
        raise ValueError(f"class_order has a class twice: {_some(stated)}")
    return stated


def _sorted_classes(cells: Cells, rows: np.ndarray | None, stated: Any) -> tuple[np.ndarray, np.ndarray]:
    """The labels as the user wrote them, since predictions are compared with `y`, and each row's position."""
    values, positions = cells.distinct()
    levels = [to_level(value) for value in values]
    vouched = stated is not None or cells.kind in ("ordered", "category")
    gaps = {None, np.inf, -np.inf, *(() if vouched else gap_words(levels))}
    for at in np.flatnonzero(np.array([level in gaps for level in [*levels, None]])[positions])[:1]:
        label = repr(values[positions[at]]) if positions[at] >= 0 else "NaN"
        raise ValueError(
            f"y contains {label} in row {at if rows is None else rows[at]}, which is not a class"
        )
    fractions = [level for level in levels if isinstance(level, float)]
    if fractions and not vouched:
        raise ValueError(
            f"Unknown label type: continuous. y has values such as {fractions[0]}; use a regressor, "
            "or list the classes in class_order"
        )
    if len(set(levels)) < len(levels):
        twins = [v for v, level in zip(values, levels, strict=True) if levels.count(level) > 1]
        raise ValueError(f"y has labels that differ only in white space: {_some(twins)}")
    classes = _class_array(cells, values, levels)
    try:
        order = np.argsort(classes)
    except TypeError:
        raise ValueError(f"Unknown label type: y mixes labels of different types: {_some(values)}") from None
    return classes[order], np.argsort(order).astype(np.int32)[positions]


def _class_array(cells: Cells, values: list[Any], levels: list[Any]) -> np.ndarray:
    if cells.levels is None and cells.kind in NUMERIC:
        return np.array(values, bool if cells.kind == "boolean" else cells.values.dtype)
    if all(isinstance(value, Real) for value in values):
        return np.array(values)
    return np.array(
        [v if isinstance(v, str | bytes) else n for v, n in zip(values, levels, strict=True)], object
    )


def _positions(labels: Any, among: Any) -> np.ndarray:
    """The position of each label among some others, or -1."""
    index = {to_level(label): position for position, label in enumerate(among)}
    return np.array([index.get(to_level(label), -1) for label in labels], np.intp)


def _some(labels: Any) -> str:
    shown = [repr(label.item() if isinstance(label, np.generic) else label) for label in labels[:8]]
    return f"[{', '.join(shown)}{', ...' if len(labels) > 8 else ''}]"
