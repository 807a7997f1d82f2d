"""Whole tables: reading one for fitting, and encoding one for a schema that is already known."""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from treecore_py.data.cells import IN_PLACE, readable
from treecore_py.data.constraints import find_column, find_columns, suggestion
from treecore_py.data.describe import describe, with_codes
from treecore_py.data.encoded import Encoded
from treecore_py.data.encoding import decode, encode_cells, encode_column, naming
from treecore_py.data.frames import Frame, as_frame, read_cells
from treecore_py.data.matrices import (
    FEW_ROWS,
    as_matrix,
    describe_matrix,
    encode_few,
    encode_matrix,
    is_numeric,
    matrix_cells,
)
from treecore_py.data.schema import Column, Schema

__all__ = ["count_rows", "decode", "encode", "read_table"]

SHORT_FRAME = 4096  # up to these rows, copying the numeric columns costs less than asking for each


def count_rows(X: Any) -> int:
    """The number of rows of any table."""
    frame = as_frame(X)
    if frame is not None:
        return frame.n_rows
    if isinstance(X, list | tuple):
        return len(X)
    return int((X if len(getattr(X, "shape", ())) == 2 else as_matrix(X)).shape[0])


def read_table(
    X: Any, categorical_features: Any = None, missing_values: Any = None, rows: np.ndarray | None = None
) -> tuple[Schema, Encoded]:
    """The schema and encoding of a training table, as if it had only the rows at the positions `rows`."""
    frame = as_frame(X)
    if frame is None:
        X = as_matrix(X)
    shape = X.shape if frame is None else (frame.n_rows, len(frame.labels))
    n_rows = shape[0] if rows is None else len(rows)
    labels = range(shape[1]) if frame is None else frame.labels
    outline, categorical, add_codes = read_options(labels, n_rows, categorical_features, missing_values)

    if frame is None and is_numeric(X):
        X = X if rows is None else X[rows]
        schema = Schema(tuple(map(add_codes, describe_matrix(outline, X, categorical))), named=False)
        return schema, encode_matrix(schema, X)

    columns, data = [], []
    for j, name in enumerate(outline.names):
        with naming(name):
            cells = matrix_cells(X, j, j in categorical) if frame is None else read_cells(frame.column(j))
            cells = cells.take(rows)
            columns.append(add_codes(describe(name, cells, j in categorical)))
            data.append(encode_cells(columns[j], cells))
    return Schema(tuple(columns), outline.named), Encoded(data, n_rows)


def read_options(
    labels: Any, n_rows: int, categorical_features: Any, missing_values: Any
) -> tuple[Schema, set[int], Callable[[Column], Column]]:
    """A table's names, the positions of its declared categories, and what gives a column its codes."""
    if n_rows == 0 or len(labels) == 0:
        what, shape = "feature" if n_rows else "sample", (n_rows, len(labels))
        raise ValueError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")
    outline = _outline(labels)
    categorical = _categorical_positions(outline, categorical_features)
    return outline, categorical, _code_adder(outline, missing_values)


def encode(schema: Schema, X: Any) -> Encoded:
    """`X` as numbers in the schema's order. Frames are matched by name and arrays by position."""
    ready = type(X) is np.ndarray and X.dtype in IN_PLACE and X.ndim == 2 and X.flags.aligned
    if not ready:
        frame = as_frame(X)
        if frame is not None:
            return _encode_frame(schema, frame)
        X = as_matrix(X)
    _check_width(schema, X.shape[1])
    if schema.named:
        warnings.warn(_BY_POSITION, UserWarning, stacklevel=2)
    return Encoded(X, len(X)) if ready and not schema.recoded else encode_matrix(schema, X)


_BY_POSITION = (
    "X does not have valid feature names, but the model was fitted with them: columns are matched by position"
)


def _check_width(schema: Schema, width: int) -> None:
    if width != len(schema.columns):
        raise ValueError(
            f"X has {width} features, but treecore is expecting {len(schema.columns)} features as input"
        )


def _outline(labels: Any) -> Schema:
    """A schema that has only its names. The labels 0, 1, 2, ... are positions, not names."""
    named = list(labels) != list(range(len(labels)))
    names = [str(label) if named else f"x{label}" for label in labels]
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"X has {count} columns named {name!r}; duplicate names cannot be told apart")
    return Schema(tuple(map(Column, names)), named)


def _categorical_positions(outline: Schema, given: Any) -> set[int]:
    if given is None or (isinstance(given, str) and given == "from_dtype"):
        return set()
    return set(find_columns(outline, given, "categorical_features"))


def _code_adder(outline: Schema, missing_values: Any) -> Callable[[Column], Column]:
    """A function that gives a column its share of `missing_values`."""
    if missing_values is None:
        return lambda column: column
    if not isinstance(missing_values, Mapping):
        return lambda column: with_codes(column, missing_values, shared=True)
    own = {outline.names[find_column(outline, key, "missing_values")]: v for key, v in missing_values.items()}
    return lambda column: with_codes(column, own.get(column.name), shared=False)


def _encode_frame(schema: Schema, frame: Frame) -> Encoded:
    in_order = frame.labels == schema.names
    places = list(range(len(frame.labels))) if in_order else match_columns(schema, frame.labels)
    if frame.n_rows <= FEW_ROWS and frame.cells is not None:
        cells = frame.cells(bool(schema.recoded))
        few = encode_few(schema, cells if in_order else cells[:, places], lambda j: frame.column(places[j]))
        if few is not None:
            return Encoded(few, frame.n_rows)
    ready: dict[int, np.ndarray] = {}
    plain = sorted(set(range(len(places))).difference(schema.recoded))
    if frame.n_rows <= SHORT_FRAME and frame.numbers is not None and len(plain) > 4:
        numbers = frame.numbers([places[j] for j in plain])
        if numbers is not None and not schema.recoded:
            return Encoded(readable(numbers), frame.n_rows)
        if numbers is not None:
            ready = dict(zip(plain, readable(numbers).T, strict=True))
    data = [
        ready[j] if j in ready else encode_column(column, frame.column(places[j]))
        for j, column in enumerate(schema.columns)
    ]
    return Encoded(data, frame.n_rows)


def match_columns(schema: Schema, labels: list[Any]) -> list[int]:
    """The position among `labels` of each column of the schema."""
    names = [f"x{label}" if type(label) is int and not schema.named else str(label) for label in labels]
    places = {name: j for j, name in enumerate(names)}
    missing = [name for name in schema.names if name not in places]
    if missing and schema.named and labels != list(range(len(labels))):
        others = [name for name in names if name not in schema.positions]
        more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        nearest = suggestion(missing[0], others)
        raise ValueError(f"X lacks the column {missing[0]!r}{more} that the model was fitted with{nearest}")
    if missing:
        _check_width(schema, len(labels))
        if schema.named:
            warnings.warn(_BY_POSITION, UserWarning, stacklevel=4)
        return list(range(len(labels)))
    if len(places) < len(names):
        _outline([name for name in names if name in schema.positions])
    return [places[name] for name in schema.names]
