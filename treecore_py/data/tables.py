"""Whole tables: reading one for fitting, and encoding one for a schema that is already known."""

import warnings
from typing import Any

import numpy as np

from treecore_py.data.cells import IN_PLACE, readable
from treecore_py.data.constraints import suggestion
from treecore_py.data.declared import Declared, read_labels
from treecore_py.data.describe import refuse_merged_integers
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
    declared = Declared(labels, n_rows, categorical_features, missing_values)

    if frame is not None and (stored := frame.sparse()) is not None:
        frame, X = None, stored
    if frame is None and is_numeric(X):
        X = X if rows is None else X[rows]
        schema = describe_matrix(declared, X)
        return schema, encode_matrix(schema, X)

    plain = [j for j in range(shape[1]) if j not in declared.categorical and j not in declared.codes]
    ready = {} if frame is None else frame.numbers(plain)
    described, data = {}, []
    for j, name in enumerate(declared.outline.names):
        if (numbers := ready.get(j)) is not None:
            numbers = numbers if rows is None else numbers[rows]
            if numbers.dtype.kind == "b":
                described[j] = Column(name, "boolean")
            elif numbers.dtype.kind != "f":
                refuse_merged_integers(name, numbers)
            data.append(readable(numbers))
            continue
        with naming(name):
            cells = read_cells(frame.column(j)) if frame else matrix_cells(X, j, j in declared.categorical)
            cells = cells.take(rows)
            described[j] = declared.describe(j, cells)
            data.append(encode_cells(described[j], cells))
    return declared.outline.having(described), Encoded(data, n_rows)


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


def _encode_frame(schema: Schema, frame: Frame) -> Encoded:
    in_order = frame.labels == schema.names
    places = list(range(len(frame.labels))) if in_order else match_columns(schema, frame.labels)
    if frame.n_rows <= FEW_ROWS and frame.cells is not None:
        cells = frame.cells(bool(schema.recoded))
        few = encode_few(schema, cells if in_order else cells[:, places], lambda j: frame.column(places[j]))
        if few is not None:
            return Encoded(few, frame.n_rows)
    if (stored := frame.sparse()) is not None:
        return encode_matrix(schema, stored if in_order else stored[:, places])
    recoded = {places[j] for j in schema.recoded}
    ready = frame.numbers([at for at in places if at not in recoded])
    data = [
        readable(ready[at]) if at in ready else encode_column(schema.columns[j], frame.column(at))
        for j, at in enumerate(places)
    ]
    return Encoded(data, frame.n_rows)


def match_columns(schema: Schema, labels: list[Any]) -> list[int]:
    """The position among `labels` of each column of the schema."""
    if not schema.named and labels == (positions := list(range(len(schema.columns)))):
        return positions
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
        read_labels([name for name in names if name in schema.positions])
    return [places[name] for name in schema.names]
