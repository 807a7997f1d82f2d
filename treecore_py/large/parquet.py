"""An Arrow dataset as batches. Files are read one by one, since Arrow's scanner reads ahead without limit."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from treecore_py.data.batches import Batches, Job, Result, rows_within
from treecore_py.large.budget import budget_bytes

BUDGET_PER_CELL = 256  # bytes: a batch is decoded, converted and encoded within a small part of the budget
MOST_CELLS, FEWEST_ROWS = 1 << 22, 1024  # in a batch
READ_BUFFER = 1 << 16  # bytes for each column


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError, MemoryError):
        raise
    except (OSError, pa.ArrowException) as error:
        raise ValueError(f"the Parquet file {path!r} cannot be read: {error}") from None


def _to_read_as(dtype: pa.DataType) -> pa.DataType:
    """pandas gives each file's categories the narrowest codes it can, and Arrow cannot index views."""
    if pa.types.is_dictionary(dtype):
        return pa.dictionary(pa.int32(), dtype.value_type, dtype.ordered)
    if pa.types.is_string_view(dtype):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary_view(dtype) else dtype


def _own_names(schema: pa.Schema) -> list[str]:
    """The columns, without a stored pandas index."""
    index = (schema.pandas_metadata or {}).get("index_columns", ())
    return [name for name in schema.names if name not in index]


def _fits(found: pa.DataType, wanted: pa.DataType) -> bool:
    """Whether a file's column is of the dataset's type, or of one that Arrow widens to it."""
    plain = [
        dtype.value_type if pa.types.is_dictionary(dtype) else dtype for dtype in (_to_read_as(found), wanted)
    ]
    if all(pa.types.is_string(dtype) or pa.types.is_large_string(dtype) for dtype in plain):
        return True
    try:
        both = pa.unify_schemas([pa.schema([("", dtype)]) for dtype in plain], promote_options="permissive")
    except pa.ArrowException:
        return False
    return both.types == plain[1:]


class ParquetBatches(Batches):
    def __init__(self, dataset: ds.Dataset, threaded: bool) -> None:
        if not isinstance(getattr(dataset, "format", None), ds.ParquetFileFormat):
            raise TypeError("X is an Arrow dataset, but not one of Parquet files: pass X.to_table()")
        try:
            self.files = list(dataset.get_fragments())
        except ValueError:
            raise ValueError(
                "X is a filtered dataset, which cannot be read in batches. Make a dataset of the files "
                "that you want, or give the other rows a sample_weight of 0"
            ) from None
        self.labels = _own_names(dataset.schema)
        self.types = {field.name: _to_read_as(field.type) for field in dataset.schema}
        self.threaded, self.budget, self.sizes = threaded, budget_bytes(), []
        for file in self.files:
            with _naming(file.path):
                self.sizes.append(file.metadata.num_rows)
        self.n_rows = sum(self.sizes)

    def _check(self, file: ds.ParquetFileFragment, found: pa.Schema, labels: Sequence[str]) -> None:
        """Arrow itself would fill a column that a file lacks with gaps."""
        keys = ds.get_partition_keys(file.partition_expression)
        where = f"the Parquet file {file.path!r} has another schema:"
        for label in labels:
            if label not in found.names and label not in keys:
                raise ValueError(f"{where} it lacks the column {label!r}")
            if label not in keys and not _fits(dtype := found.field(label).type, self.types[label]):
                raise ValueError(
                    f"{where} its column {label!r} is {dtype}, not {self.types[label]}. If both are right, "
                    "give the dataset a schema that holds them"
                )

    def check_nothing_hidden(self) -> None:
        """A dataset takes its columns from its first file, and hides those that only later files have."""
        names = [set(_own_names(file.physical_schema)) for file in self.files]
        for file, own in zip(self.files, names, strict=True):
            if names[0] <= set(self.labels) and (extra := own - set(self.labels)):
                raise ValueError(
                    f"the Parquet file {file.path!r} has another schema than {self.files[0].path!r}, "
                    f"which lacks the column {min(extra)!r}"
                )

    def _read(self, file: ds.ParquetFileFragment, size: int, labels: Sequence[str]) -> Iterator[list[Any]]:
        keys = ds.get_partition_keys(file.partition_expression)
        step = max(FEWEST_ROWS, min(MOST_CELLS, self.budget // BUDGET_PER_CELL) // len(labels))
        with _naming(file.path), file.open() as stream:
            reader = pq.ParquetFile(
                stream, buffer_size=READ_BUFFER, pre_buffer=False, page_checksum_verification=True
            )
            self._check(file, reader.schema_arrow, labels)
            stored = [label for label in labels if label not in keys]
            for batch in reader.iter_batches(step, columns=stored, use_threads=self.threaded):
                size -= len(batch)
                if size < 0:
                    break
                yield [self._column(batch, label, keys) for label in labels]
        if size:
            raise ValueError(f"the Parquet file {file.path!r} no longer has the rows that it declared")

    def _column(self, batch: pa.RecordBatch, label: str, keys: dict[str, Any]) -> pa.Array:
        dtype = self.types[label]
        if label in keys:
            return pa.array([keys[label]], dtype).take(np.zeros(len(batch), np.int32))
        column = batch.column(label)
        return column if column.type == dtype else column.cast(dtype)

    def map(
        self, job: Job[Result], labels: Sequence[Any], rows: np.ndarray | None = None
    ) -> Iterator[Result]:
        first = 0
        for file, size in zip(self.files, self.sizes, strict=True):
            for columns in self._read(file, size, labels):
                own = None if rows is None else pa.array(rows_within(rows, first, len(columns[0])))
                first += len(columns[0])
                yield job(columns if own is None else [column.take(own) for column in columns])

    def example(self, label: Any) -> Any:
        return pa.nulls(1, self.types[label]) if pa.types.is_floating(self.types[label]) else None

    def join(self, parts: list[Any]) -> Any:
        return pa.concat_arrays(parts)
