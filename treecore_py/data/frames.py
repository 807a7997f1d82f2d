"""Columns out of pandas, polars and Arrow. None of the three is imported unless the user's data is theirs."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from narwhals import dependencies as libraries
from scipy.sparse import csc_array

from treecore_py.data.cells import Cells, factorize, from_array, from_distinct, from_objects

SHORT = 512  # a polars column of fewer rows is read faster as a list than by queries
COPIED_ROWS = 2048  # up to here, copying polars' numeric columns at once costs less than asking for each


@dataclass(slots=True)
class Frame:
    """A table with labelled columns.

    `column(j)` is column j as its library holds it. The others are quicker, and may copy a short table.
    `cells(exact)` is all of it as one array, in which, if `exact`, no integer has become a float.
    `numbers(positions)` has, by position, those of the columns that an array of numbers holds exactly.
    `sparse()` is all of it as a CSR array, if that is how it is stored.
    """

    labels: list[Any]
    n_rows: int
    column: Callable[[int], Any]
    cells: Callable[[bool], np.ndarray] | None = None
    numbers: Callable[[list[int]], dict[int, np.ndarray]] = lambda _: {}
    sparse: Callable[[], Any] = lambda: None


def as_frame(X: Any) -> Frame | None:
    """`X` as a frame, or None if its columns have no labels."""
    if libraries.is_pandas_dataframe(X):
        return _pandas_frame(X)
    if libraries.is_polars_dataframe(X):
        return Frame(
            X.columns, X.height, X.to_series, lambda _: _polars_cells(X), partial(_polars_numbers, X)
        )
    if isinstance(X, np.ndarray):
        names = X.dtype.names
        return Frame(list(names), len(X), lambda j: X[names[j]]) if names and X.ndim == 1 else None
    if isinstance(X, Mapping) and not hasattr(X, "tocsr"):
        return _mapping_frame(X)
    if libraries.is_polars_lazyframe(X) or libraries.is_dask_dataframe(X):
        raise TypeError(f"X is a lazy {type(X).__name__}: collect or compute it first")
    if type(X).__module__ == "pyarrow._dataset":
        raise TypeError("X is an Arrow dataset, which cannot be read in batches here: pass X.to_table()")
    if hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns"):
        import pyarrow as pa

        table = pa.table(X)
        return Frame(table.column_names, table.num_rows, table.column)
    return None


def is_series(column: Any) -> bool:
    """Whether `column` is a column of pandas, polars or Arrow."""
    return type(column).__module__.partition(".")[0] in _READERS and not hasattr(column, "columns")


def read_cells(column: Any) -> Cells:
    """The cells of one column of any library, or of a sequence."""
    if isinstance(column, np.ndarray):
        return from_array(column)
    if isinstance(column, Cells):
        return column
    for cls in type(column).__mro__:
        if reader := _READERS.get(cls.__module__.partition(".")[0]):
            return reader(column)
    return from_objects(list(column))


def _mapping_frame(X: Mapping[Any, Any]) -> Frame:
    columns = list(X.values())
    for name, column in X.items():
        if isinstance(column, str) or not hasattr(column, "__len__") or len(column) != len(columns[0]):
            raise ValueError(f"X[{name!r}] must be a sequence with one value per row, like the other columns")
    return Frame(list(X), len(columns[0]) if columns else 0, columns.__getitem__)


def _pandas_frame(X: Any) -> Frame:
    labels = np.asarray(X.columns).tolist()

    def column(j: int) -> Any:
        return X[labels[j]] if type(labels[j]) is str and X.columns.is_unique else X.iloc[:, j]

    # The private method builds no Series, which makes it twenty times as fast.
    array_at = getattr(X, "_get_column_array", None) or (lambda j: column(j).values)

    def numbers(positions: list[int]) -> dict[int, np.ndarray]:
        arrays = zip(positions, map(array_at, positions), strict=True)
        return {j: array for j, array in arrays if type(array) is np.ndarray and array.dtype.kind in "fiub"}

    def cells(exact: bool) -> np.ndarray:
        return X.to_numpy(object if exact else None)

    return Frame(
        labels, len(X), column, cells, numbers, lambda: _pandas_sparse(map(array_at, range(len(labels))))
    )


def _pandas_sparse(arrays: Iterable[Any]) -> Any:
    """The columns as a CSR array if they are all sparse, of one numeric type, and omit zeros."""
    values, rows = [], []
    for array in arrays:
        if not hasattr(array, "sp_values"):
            return None
        values.append(array.sp_values)
        omits_zeros = array.fill_value in {0}  # unlike ==, this has an answer for pd.NA
        if values[-1].dtype != values[0].dtype or values[0].dtype.kind not in "fiub" or not omits_zeros:
            return None
        rows.append(array.sp_index.to_int_index().indices)
    start = np.cumsum([0, *map(len, rows)])
    return csc_array((np.concatenate(values), np.concatenate(rows), start), (len(array), len(rows))).tocsr()


def _polars_numbers(X: Any, positions: list[int]) -> dict[int, np.ndarray]:
    import polars as pl

    types, floats = list(map(type, X.dtypes)), {pl.Float64, pl.Float32}
    found: dict[int, np.ndarray] = {}
    for dtype in set(types) & {*floats, pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt8, pl.Boolean}:
        alike = [j for j in positions if types[j] is dtype]
        if X.height <= COPIED_ROWS and len(alike) > 8:
            arrays = (X if alike == list(range(X.width)) else X[:, alike]).to_numpy().T
        else:
            arrays = [X.to_series(j).to_numpy() for j in alike]
        exact = "f" if dtype in floats else "iub"  # nulls turn the other types into floats or objects
        found |= {j: array for j, array in zip(alike, arrays, strict=True) if array.dtype.kind in exact}
    return found


def _polars_cells(X: Any) -> np.ndarray:
    array = np.empty(X.shape, object)
    for i in range(X.height):
        array[i] = np.fromiter(X.row(i), object, X.width)
    return array


def _from_pandas(series: Any) -> Cells:
    import pandas as pd

    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return _from_pandas_values(series.to_numpy())
    array = getattr(series, "array", series)
    if isinstance(dtype, pd.CategoricalDtype):
        return Cells(
            "ordered" if dtype.ordered else "category",
            array.codes,
            np.asarray(dtype.categories, object).tolist(),
        )
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return _from_arrow(array.__arrow_array__())
    if isinstance(dtype, pd.PeriodDtype):
        return from_array(array.to_timestamp().to_numpy())
    if isinstance(dtype, pd.DatetimeTZDtype):
        return from_array(array.tz_convert(None).to_numpy())
    if dtype.kind in "iub" and hasattr(dtype, "numpy_dtype"):
        return replace(from_array(array.to_numpy(dtype.numpy_dtype, na_value=0)), gaps=array.isna())
    if dtype.kind == "f":
        return from_array(array.to_numpy(dtype.type, na_value=np.nan))
    return _from_pandas_values(np.asarray(array))


def _from_pandas_values(values: np.ndarray) -> Cells:
    import pandas as pd

    if values.dtype != object or not len(values) or not isinstance(values[0], str):
        return from_array(values)
    positions, distinct = pd.factorize(values)
    return from_distinct(positions, distinct.tolist())


def _from_polars(series: Any) -> Cells:
    import polars as pl

    dtype = series.dtype
    if dtype in (pl.Float64, pl.Float32):
        return Cells("number", series.to_numpy())
    if dtype in (pl.String, pl.Categorical):
        return Cells("text" if dtype == pl.String else "category", *_factorize_polars(series))
    if dtype == pl.Enum:
        codes = series.to_physical()
        codes = codes.cast(pl.Int32).fill_null(-1) if codes.has_nulls() else codes
        return Cells("ordered", codes.to_numpy(), dtype.categories.to_list())
    if dtype == pl.Decimal and dtype.scale:  # by way of text, which rounds as Python does
        return _from_polars(series.cast(pl.String).cast(pl.Float64))
    if dtype == pl.Decimal:
        with suppress(pl.exceptions.InvalidOperationError):
            return _from_polars(series.cast(pl.Int64))
    if dtype == pl.Time:
        return replace(from_array(series.cast(pl.Duration("ns")).to_numpy()), kind="time")
    if dtype.is_temporal():
        return from_array(series.to_numpy())
    if dtype == pl.Boolean or (dtype.is_integer() and "128" not in str(dtype)):
        if not series.has_nulls():
            return from_array(series.to_numpy())
        return replace(
            from_array(series.fill_null(strategy="zero").to_numpy()), gaps=series.is_null().to_numpy()
        )
    return from_objects(series.to_list())


def _factorize_polars(series: Any) -> tuple[np.ndarray, list[Any]]:
    import polars as pl

    if len(series) < SHORT:
        return factorize(series.to_list())
    if series.dtype == pl.String:
        cells = _from_polars(series.cast(pl.Enum(series.unique().drop_nulls())))
        return cells.values, cells.levels or []
    # The codes of a Categorical may be shared with other columns, so each is named by a row that has it.
    codes, positions = _from_polars(series.to_physical()).distinct()
    examples = np.zeros(len(codes) + 1, np.int64)
    examples[positions] = np.arange(len(series))
    return positions, series.gather(examples[:-1]).to_list()


def _from_arrow(column: Any) -> Cells:
    import pyarrow as pa
    from pyarrow import types

    dtype = column.type
    if types.is_floating(dtype):
        return Cells("number", column.to_numpy(zero_copy_only=False))
    if types.is_string(dtype) or types.is_large_string(dtype):
        return replace(_from_arrow(column.dictionary_encode()), kind="text")
    if isinstance(column, pa.ChunkedArray) and not column.num_chunks:
        column = pa.nulls(0, dtype)  # pyarrow 16 cannot combine no chunks of a dictionary type
    elif isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if types.is_dictionary(dtype):
        codes = column.indices.cast(pa.int64()).fill_null(-1) if column.null_count else column.indices
        return Cells(
            "ordered" if dtype.ordered else "category", codes.to_numpy(), column.dictionary.to_pylist()
        )
    if types.is_decimal(dtype) and dtype.scale:
        return _from_arrow(column.cast(pa.string()).cast(pa.float64()))
    if types.is_decimal(dtype):
        with suppress(pa.ArrowInvalid):
            return _from_arrow(column.cast(pa.int64()))
    if types.is_time(dtype):
        elapsed = column.cast(pa.time64("ns")).view(pa.duration("ns"))
        return replace(_from_arrow(elapsed), kind="time")
    if types.is_date(dtype):
        return replace(from_array(column.to_numpy(zero_copy_only=False)), kind="date")
    if column.null_count and (types.is_integer(dtype) or types.is_boolean(dtype)):
        filled = _from_arrow(column.fill_null(pa.scalar(0).cast(dtype)))
        return replace(filled, gaps=column.is_null().to_numpy(zero_copy_only=False))
    if types.is_primitive(dtype):
        return from_array(column.to_numpy(zero_copy_only=False))
    return from_objects(column.to_pylist())


_READERS: dict[str, Callable[[Any], Cells]] = {
    "pandas": _from_pandas,
    "polars": _from_polars,
    "pyarrow": _from_arrow,
}
