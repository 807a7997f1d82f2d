"""A table after encoding: numbers only, in the schema's order, sharing the input's memory where it can."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from treecore.columns import Columns

SPARSE_BLOCK_CELLS = 1 << 21


class Encoded:
    """`data` is a 2-D array, a list of 1-D arrays or a SciPy CSR array, of types that `Columns` reads.

    `linked` holds the child tables of relational input, for the same rows.
    """

    __slots__ = ("data", "linked", "n_rows")

    def __init__(self, data: Any, n_rows: int, linked: Any = None) -> None:
        self.data = data
        self.n_rows = n_rows
        self.linked = linked

    @property
    def sparse(self) -> bool:
        return not isinstance(self.data, np.ndarray | list)

    def take(self, rows: np.ndarray | slice) -> "Encoded":
        """The rows at the given positions."""
        size = len(range(self.n_rows)[rows]) if isinstance(rows, slice) else len(rows)
        data = [column[rows] for column in self.data] if isinstance(self.data, list) else self.data[rows]
        return Encoded(data, size, None if self.linked is None else self.linked.take(rows))

    @property
    def n_columns(self) -> int:
        return len(self.data) if isinstance(self.data, list) else self.data.shape[1]

    def select(self, columns: np.ndarray) -> "Encoded":
        """The columns at the given positions. Dense ones are not copied."""
        if self.sparse:
            return Encoded(self.data[:, columns], self.n_rows)
        each = self.data if isinstance(self.data, list) else self.data.T
        return Encoded([each[j] for j in columns], self.n_rows)

    def each_column(self) -> Iterator[np.ndarray]:
        """Every column in turn, as a 1-D array that must not be written to."""
        if self.sparse:
            by_column = self.data.tocsc()
            for start, stop in zip(by_column.indptr[:-1], by_column.indptr[1:], strict=True):
                column = np.zeros(self.n_rows)
                column[by_column.indices[start:stop]] = by_column.data[start:stop]
                yield column
        else:
            yield from self.data if isinstance(self.data, list) else self.data.T

    def columns(self) -> Columns:
        """All rows for the kernels. Sparse input is made dense, so prefer `blocks`."""
        return Columns(self.data.toarray() if self.sparse else self.data, self.n_rows)

    def blocks(self) -> Iterator[tuple[slice, "Encoded"]]:
        """Runs of rows, each small enough for `columns`."""
        if not self.sparse:
            yield slice(0, self.n_rows), self
            return
        step = max(1, SPARSE_BLOCK_CELLS // self.data.shape[1])
        for start in range(0, self.n_rows, step):
            rows = slice(start, min(start + step, self.n_rows))
            yield rows, self.take(rows)

    def to_matrix(self) -> np.ndarray:
        """A (rows, columns) float64 copy."""
        if isinstance(self.data, list):
            return np.array(self.data, np.float64).reshape(-1, self.n_rows).T
        return self.data.astype(np.float64).toarray() if self.sparse else self.data.astype(np.float64)
