"""Tables without column names: arrays, lists of rows and sparse matrices."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
from scipy import sparse

from treecore_py.data.cells import Cells, from_array, from_objects, readable
from treecore_py.data.declared import Declared
from treecore_py.data.describe import has_huge_integers, refuse_merged_integers
from treecore_py.data.encoded import Encoded
from treecore_py.data.encoding import encode_cells, encode_column, encode_values
from treecore_py.data.schema import LEVELLED, Schema
from treecore_py.data.text import GAP_WORDS, parse

FEW_ROWS = 16  # up to here, Python objects for all cells cost less than arrays for all columns
_PLAIN_NUMBERS = {float, int, bool, type(None)}


def as_matrix(X: Any) -> Any:
    """A 2-D array, masked array or CSR array."""
    given = X
    if sparse.issparse(X):
        X = sparse.csr_array(X)
    elif isinstance(X, list | tuple):
        X = _from_rows(X)
    elif not np.ma.is_masked(X):
        X = np.asarray(X)
    if X.ndim != 2:
        raise ValueError(f"X must be a table of rows and columns, but {_what_else(given, X.shape)}")
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if sparse.issparse(X):
        X.check_format()
    return X


def _what_else(X: Any, shape: tuple[int, ...]) -> str:
    if isinstance(X, str | PathLike):
        return "is text or a path. Read the file with pandas or polars first"
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        return "is a list of dicts. Pass pandas.DataFrame(X) or polars.DataFrame(X)"
    if hasattr(X, "to_frame"):
        return "is a Series. Select one row as frame.iloc[[i]], or one column as frame[[name]]"
    return (
        f"has shape {shape}. Reshape your data with X.reshape(-1, 1) if it is one column, "
        "or X.reshape(1, -1) if it is one row"
    )


def _from_rows(rows: Any) -> np.ndarray:
    """Python values keep their types, which NumPy would turn into text or floats."""
    table = np.array(rows, dtype=object)
    if table.ndim == 1 and len(rows) and isinstance(rows[0], list | tuple | np.ndarray):
        at = next(i for i, row in enumerate(rows) if np.shape(row) != np.shape(rows[0]))
        raise ValueError(f"row {at} of X does not have the {len(rows[0])} values that row 0 has")
    types = set(map(type, table.flat))
    return np.array(rows) if len(types) == 1 and types != {int} else table


def is_numeric(X: Any) -> bool:
    return X.dtype.kind in "fiub" and not isinstance(X, np.ma.MaskedArray)


def matrix_cells(X: Any, j: int, categorical: bool = True) -> Cells:
    """An array of strings has no other way to hold numbers, so a column of plain ones is taken as numbers."""
    cells = from_array(X[:, [j]].toarray().ravel() if sparse.issparse(X) else X[:, j])
    if X.dtype.kind in "UT" and not categorical:
        texts = [text.strip() for text in cells.levels or ()]
        values = [None if not text or text in GAP_WORDS else parse(text, "number") for text in texts]
        if not any(isinstance(value, str) for value in values):
            return from_objects([*values, None]).take(cells.values)
    return cells


def describe_matrix(declared: Declared, X: Any) -> Schema:
    """The schema of a matrix of numbers."""
    outline, width = declared.outline, X.shape[1]
    if X.dtype == bool:
        outline = Schema(replace(outline.columns, boolean=np.ones(width, bool)), outline.named)
    if has_huge_integers(X.data if sparse.issparse(X) else X):
        for j in sorted(set(range(width)) - declared.categorical):
            refuse_merged_integers(outline.names[j], matrix_cells(X, j).values)
    coded = {j: declared.with_codes(j, outline.columns[j]) for j in declared.codes}
    return outline.having(coded | {j: declared.describe(j, matrix_cells(X, j)) for j in declared.categorical})


def encode_matrix(schema: Schema, X: Any) -> Encoded:
    n_rows, width = X.shape
    if sparse.issparse(X):
        return Encoded(_encode_sparse(schema, X), n_rows)
    if is_numeric(X) and not schema.recoded:
        return Encoded(readable(X), n_rows)
    if (
        n_rows <= FEW_ROWS
        and type(X) is np.ndarray
        and (data := encode_few(schema, X, lambda j: X[:, j])) is not None
    ):
        return Encoded(data, n_rows)
    return Encoded([encode_column(schema.columns[j], X[:, j]) for j in range(width)], n_rows)


def _encode_sparse(schema: Schema, X: Any) -> Any:
    recoded = [encode_cells(schema.columns[j], matrix_cells(X, j)) for j in schema.recoded]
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


def encode_few(schema: Schema, array: np.ndarray, original: Callable[[int], Any]) -> np.ndarray | None:
    """A few rows, with no work in Python for each numeric column. None leaves them to the general way.

    `original(j)` is column j before it was put in `array`.
    """
    if not schema.recoded and array.dtype.kind in "fiub":
        return readable(array)
    if array.dtype.kind in "mM":
        return None
    cells = array.astype(object)
    try:
        for j in schema.recoded:
            column = schema.columns[j]
            if column.kind in LEVELLED:
                cells[:, j] = encode_values(column, cells[:, j].tolist())
            else:  # Python's objects lose nanoseconds, and hide that a number was a float32
                cells[:, j] = encode_column(column, original(j))
        if not set(map(type, cells.flat)) <= _PLAIN_NUMBERS:
            for j, values in enumerate(cells.T.tolist()):
                if not set(map(type, values)) <= _PLAIN_NUMBERS:
                    cells[:, j] = encode_values(schema.columns[j], values)
        return cells.astype(np.float64)
    except (TypeError, OverflowError):
        return None
