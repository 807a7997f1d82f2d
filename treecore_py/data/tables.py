"""Whole tables: reading one for fitting, and encoding one for a schema that is already known."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse

from treecore_py.data.cells import IN_PLACE, Cells, from_array, from_objects, readable
from treecore_py.data.constraints import find_column, find_columns, suggestion
from treecore_py.data.describe import describe, has_huge_integers, refuse_merged_integers, with_codes
from treecore_py.data.encoded import Encoded
from treecore_py.data.encoding import decode, encode_cells, encode_values
from treecore_py.data.frames import Frame, as_frame, read_cells
from treecore_py.data.schema import LEVELLED, Column, Schema
from treecore_py.data.text import GAP_WORDS, parse

__all__ = ["count_rows", "decode", "encode", "read_table"]

FEW_ROWS = 16  # up to here, one call for the whole frame beats one call for each column


def count_rows(X: Any) -> int:
    """The number of rows of any table."""
    frame = as_frame(X)
    if frame is not None:
        return frame.n_rows
    if isinstance(X, list | tuple):
        return len(X)
    return int((X if len(getattr(X, "shape", ())) == 2 else _as_matrix(X)).shape[0])


def read_table(
    X: Any, categorical_features: Any = None, missing_values: Any = None, rows: np.ndarray | None = None
) -> tuple[Schema, Encoded]:
    """The schema and encoding of a training table, as if it had only the rows at the positions `rows`."""
    frame = as_frame(X)
    if frame is None:
        X = _as_matrix(X)
    shape = X.shape if frame is None else (frame.n_rows, len(frame.labels))
    n_rows = shape[0] if rows is None else len(rows)
    if n_rows == 0 or shape[1] == 0:
        what = "feature" if n_rows else "sample"
        raise ValueError(f"X has 0 {what}(s) (shape={(n_rows, shape[1])}) while a minimum of 1 is required.")
    outline = _outline(range(shape[1]) if frame is None else frame.labels)
    categorical = _categorical_positions(outline, categorical_features)

    if frame is None and _is_numeric(X):
        X = X if rows is None else X[rows]
        columns = _describe_matrix(outline, X, categorical)
        schema = Schema(_with_missing_values(outline, columns, missing_values), named=False)
        return schema, _encode_matrix(schema, X)

    columns, data = [], []
    for j, name in enumerate(outline.names):
        with _naming(name):
            cells = _matrix_cells(X, j, j in categorical) if frame is None else read_cells(frame.column(j))
            cells = cells.take(rows)
            column = describe(name, cells, j in categorical)
            [column] = _with_missing_values(outline, [column], missing_values)
            columns.append(column)
            data.append(encode_cells(column, cells))
    return Schema(tuple(columns), outline.named), Encoded(data, n_rows)


def encode(schema: Schema, X: Any) -> Encoded:
    """`X` as numbers in the schema's order. Frames are matched by name and arrays by position."""
    ready = type(X) is np.ndarray and X.dtype in IN_PLACE and X.ndim == 2 and X.flags.aligned
    if not ready:
        frame = as_frame(X)
        if frame is not None:
            return _encode_frame(schema, frame)
        X = _as_matrix(X)
    _check_width(schema, X.shape[1])
    if schema.named:
        warnings.warn(_BY_POSITION, UserWarning, stacklevel=2)
    return Encoded(X, len(X)) if ready and not schema.recoded else _encode_matrix(schema, X)


_BY_POSITION = (
    "X does not have valid feature names, but the model was fitted with them: columns are matched by position"
)


def _check_width(schema: Schema, width: int) -> None:
    if width != len(schema.columns):
        raise ValueError(
            f"X has {width} features, but treecore is expecting {len(schema.columns)} features as input"
        )


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """Adds the column's name to errors about a single value."""
    try:
        yield
    except (TypeError, OverflowError) as error:
        raise (TypeError if isinstance(error, TypeError) else ValueError)(
            f"column {name!r}: {error}"
        ) from None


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


def _with_missing_values(outline: Schema, columns: list[Column], given: Any) -> tuple[Column, ...]:
    if given is None:
        return tuple(columns)
    if not isinstance(given, Mapping):
        return tuple(with_codes(column, given, shared=True) for column in columns)
    own = {outline.names[find_column(outline, key, "missing_values")]: codes for key, codes in given.items()}
    return tuple(with_codes(c, own[c.name], shared=False) if c.name in own else c for c in columns)


def _as_matrix(X: Any) -> Any:
    """A 2-D array, masked array or CSR array."""
    if sparse.issparse(X):
        X = sparse.csr_array(X)
    elif isinstance(X, list | tuple):
        X = _from_rows(X)
    elif not np.ma.is_masked(X):
        X = np.asarray(X)
    if X.ndim != 2:
        raise ValueError(
            f"X must be a table of rows and columns, but has shape {X.shape}. Reshape your data with "
            "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row"
        )
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if sparse.issparse(X):
        X.check_format()
    return X


def _from_rows(rows: Any) -> np.ndarray:
    """Python values keep their types, which NumPy would turn into text or floats."""
    table = np.array(rows, dtype=object)
    if table.ndim == 1 and len(rows) and isinstance(rows[0], list | tuple | np.ndarray):
        at = next(i for i, row in enumerate(rows) if np.shape(row) != np.shape(rows[0]))
        raise ValueError(f"row {at} of X does not have the {len(rows[0])} values that row 0 has")
    types = set(map(type, table.flat))
    return np.array(rows) if len(types) == 1 and types != {int} else table


def _is_numeric(X: Any) -> bool:
    return X.dtype.kind in "fiub" and not isinstance(X, np.ma.MaskedArray)


def _matrix_cells(X: Any, j: int, categorical: bool = True) -> Cells:
    """An array of strings has no other way to hold numbers, so a column of plain ones is taken as numbers."""
    cells = from_array(X[:, [j]].toarray().ravel() if sparse.issparse(X) else X[:, j])
    if X.dtype.kind in "UT" and not categorical:
        texts = [text.strip() for text in cells.levels or ()]
        values = [None if not text or text in GAP_WORDS else parse(text, "number") for text in texts]
        if not any(isinstance(value, str) for value in values):
            return from_objects([*values, None]).take(cells.values)
    return cells


def _describe_matrix(outline: Schema, X: Any, categorical: set[int]) -> list[Column]:
    columns = [Column(name, "boolean" if X.dtype == bool else "number") for name in outline.names]
    for j in categorical:
        columns[j] = describe(columns[j].name, _matrix_cells(X, j), categorical=True)
    if has_huge_integers(X.data if sparse.issparse(X) else X):
        for j in sorted(set(range(len(columns))) - categorical):
            refuse_merged_integers(columns[j].name, _matrix_cells(X, j).values)
    return columns


def _encode_matrix(schema: Schema, X: Any) -> Encoded:
    n_rows, width = X.shape
    if sparse.issparse(X):
        return Encoded(_encode_sparse(schema, X), n_rows)
    if _is_numeric(X) and not schema.recoded:
        return Encoded(readable(X), n_rows)
    if n_rows <= FEW_ROWS and type(X) is np.ndarray and (data := _encode_few(schema, X)) is not None:
        return Encoded(data, n_rows)
    return Encoded([_encode_column(schema.columns[j], X[:, j]) for j in range(width)], n_rows)


def _encode_sparse(schema: Schema, X: Any) -> Any:
    recoded = [encode_cells(schema.columns[j], _matrix_cells(X, j)) for j in schema.recoded]
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    X = sparse.csr_array((readable(X.data), X.indices, X.indptr), shape=X.shape)
    if not recoded:
        return X
    order = np.arange(X.shape[1])
    order[schema.recoded] = X.shape[1] + np.arange(len(recoded))
    both = sparse.hstack([X, sparse.csr_array(np.column_stack(recoded))], format="csr", dtype=np.float64)
    return sparse.csr_array(both)[:, order].sorted_indices()


def _encode_column(column: Column, given: Any) -> np.ndarray:
    with _naming(column.name):
        return encode_cells(column, read_cells(given))


def _encode_frame(schema: Schema, frame: Frame) -> Encoded:
    order = None if frame.labels == schema.names else _match(schema, frame.labels)
    if frame.n_rows <= FEW_ROWS and frame.as_array is not None:
        array = frame.as_array(bool(schema.recoded))
        data = _encode_few(schema, array if order is None else array[:, order], frame, order)
        if data is not None:
            return Encoded(data, frame.n_rows)
    places = range(len(schema.columns)) if order is None else order
    data = [_encode_column(c, frame.column(j)) for c, j in zip(schema.columns, places, strict=True)]
    return Encoded(data, frame.n_rows)


_PLAIN_NUMBERS = {float, int, bool, type(None)}


def _encode_few(schema: Schema, array: np.ndarray, frame: Frame | None = None, order: Any = None) -> Any:
    """A few rows at once, with no work in Python for each numeric column. None if a cell is unusual."""
    if not schema.recoded and array.dtype.kind in "fiub":
        return readable(array)
    if array.dtype.kind in "mM":
        return None
    numbers = array.astype(object)
    try:
        for j in schema.recoded:
            column = schema.columns[j]
            if column.kind in LEVELLED:
                numbers[:, j] = encode_values(column, numbers[:, j].tolist())
            else:  # Python's objects lose nanoseconds, and hide that a number was a float32
                given = array[:, j] if frame is None else frame.column(j if order is None else order[j])
                numbers[:, j] = _encode_column(column, given)
        return numbers.astype(np.float64) if set(map(type, numbers.flat)) <= _PLAIN_NUMBERS else None
    except (TypeError, OverflowError):
        return None


def _match(schema: Schema, labels: list[Any]) -> list[int]:
    """The position among `labels` of each column of the schema."""
    names = [f"x{label}" if type(label) is int and not schema.named else str(label) for label in labels]
    places = {name: j for j, name in enumerate(names)}
    missing = [name for name in schema.names if name not in places]
    if missing and schema.named and labels != list(range(len(labels))):
        others = [name for name in names if name not in schema.positions]
        more = f", and {len(missing) - 1} more" if len(missing) > 1 else ""
        raise ValueError(
            f"X lacks the column {missing[0]!r}{more}, which the model was fitted with{suggestion(missing[0], others)}"
        )
    if missing:
        _check_width(schema, len(labels))
        if schema.named:
            warnings.warn(_BY_POSITION, UserWarning, stacklevel=4)
        return list(range(len(labels)))
    if len(places) < len(names):
        _outline([name for name in names if name in schema.positions])
    return [places[name] for name in schema.names]
