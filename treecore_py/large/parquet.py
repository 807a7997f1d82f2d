"""An Arrow dataset as batches. Files are read one by one, since Arrow's scanner reads ahead without limit."""

from collections.abc import Iterable, Iterator, Sequence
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
        self.unread: set[str] = set()

    def skip(self, labels: Iterable[str]) -> None:
        """Give zeros in place of those of `labels` that hold numbers, and leave them on the disk."""
        numeric = {t for t in set(self.types.values()) if pa.types.is_floating(t) or pa.types.is_integer(t)}
        self.unread = {label for label in labels if self.types.get(label) in numeric}

    def _to_cast(self, path: str, schema: pa.Schema, labels: Sequence[str]) -> list[str]:
        """The `labels` that a file holds in a narrower type. Arrow would fill one that it lacks with gaps."""
        found = dict(zip(schema.names, schema.types, strict=True))
        others = [label for label in labels if found.get(label) != self.types[label]]
        where = f"the Parquet file {path!r} has another schema:"
        for label in others:
            if label not in found:
                raise ValueError(f"{where} it lacks the column {label!r}")
            if not _fits(found[label], self.types[label]):
                raise ValueError(
                    f"{where} its column {label!r} is {found[label]}, not {self.types[label]}. If both are "
                    "right, give the dataset a schema that holds them"
                )
        return others

    def check_nothing_hidden(self) -> None:
        """A dataset takes its columns from its first file, and hides those that only later files have."""
        names = [set(_own_names(file.physical_schema)) for file in self.files]
        shown = set(self.labels)
        for file, own in zip(self.files, names, strict=True):
            if names[0] <= shown and (extra := own - shown):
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
            stored = [label for label in labels if label not in keys]
            narrower = self._to_cast(file.path, reader.schema_arrow, stored)
            for batch in reader.iter_batches(step, columns=stored, use_threads=self.threaded):
                size -= len(batch)
                if size < 0:
                    break
                columns = dict(zip(batch.schema.names, batch.columns, strict=True))
                for label in narrower:
                    columns[label] = columns[label].cast(self.types[label])
                for label in keys.keys() & labels:
                    key = pa.array([keys[label]], self.types[label])
                    columns[label] = key.take(np.zeros(len(batch), np.int32))
                yield [columns[label] for label in labels]
        if size:
            raise ValueError(f"the Parquet file {file.path!r} no longer has the rows that it declared")

    def map(
        self, job: Job[Result], labels: Sequence[Any], rows: np.ndarray | None = None
    ) -> Iterator[Result]:
        first, read = 0, [label for label in labels if label not in self.unread] or list(labels[:1])
        for file, size in zip(self.files, self.sizes, strict=True):
            for columns in self._read(file, size, read):
                n_rows = len(columns[0])
                if rows is not None and len(own := pa.array(rows_within(rows, first, n_rows))) < n_rows:
                    columns = pa.RecordBatch.from_arrays(columns, read).take(own).columns
                first += n_rows
                found, zeros = dict(zip(read, columns, strict=True)), np.zeros(len(columns[0]), np.float32)
                yield job([found.get(label, zeros) for label in labels])

    def example(self, label: Any) -> Any:
        """Integers of 64 bits are read, since float64 may not hold them."""
        dtype = self.types[label]
        plain = pa.types.is_floating(dtype) or (pa.types.is_integer(dtype) and dtype.bit_width < 64)
        return pa.nulls(1, dtype) if plain else None

    def join(self, parts: list[Any]) -> Any:
        return pa.concat_arrays(parts)
