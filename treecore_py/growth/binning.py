"""From encoded columns to bin codes."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

import numpy as np
from scipy import sparse

from treecore.bins import Bins
from treecore.codes import Codes
from treecore.columns import Columns
from treecore.edges import find_edges, gather
from treecore.sampling import uniforms
from treecore_py.data.batches import Batched
from treecore_py.data.encoded import Encoded
from treecore_py.data.schema import Schema
from treecore_py.model.predictor import BYTE, count_levels, missing_codes
from treecore_py.model.trees import Lists
from treecore_py.threads import map_threads, runs

EDGE_SAMPLE = 200_000
COLUMNS_AT_ONCE = 8  # one cache line of a row of float64
CELLS_PER_CALL = 1 << 21
SERIAL_CELLS = 100_000
MOST_SPARSE_SHARE = 0.08  # of the cells; a fuller table is smaller and faster as bytes
MOST_DENSE_CELLS = 1 << 26  # up to here bytes cost little, and deep trees grow faster on them


def spread_sample(n_rows: int, most: int = EDGE_SAMPLE) -> np.ndarray:
    """One row from each of `most` equal runs: it depends on the number of rows alone."""
    if n_rows <= most:
        return np.arange(n_rows)
    start = np.arange(most + 1) * n_rows // most
    return start[:-1] + (uniforms(0, 0, most) * np.diff(start)).astype(np.int64)


def sparse_edges(
    cells: sparse.csc_array, column: int, codes: np.ndarray, max_bins: int, exact: bool
) -> np.ndarray:
    """One column's edges, from its stored cells and the number of its zeros."""
    n_rows, stored = cells.shape[0], cells.data[cells.indptr[column] : cells.indptr[column + 1]]
    values = np.concatenate([stored, np.zeros(int(len(stored) < n_rows))])
    n_zeros = n_rows - len(values)
    if len(codes):
        values, n_zeros = values[~np.isin(values, codes)], n_zeros * (0 not in codes)
    return find_edges(np.sort(values), max_bins, exact, n_zeros)


@dataclass(frozen=True, eq=False)
class Binning:
    """Each column's bins. With `exact`, each value has its own, and `edges` are the values."""

    schema: Schema
    edges: Lists
    exact: bool = False

    @classmethod
    def learn(
        cls, schema: Schema, table: Encoded, max_bins: int | None, n_threads: int, exact: bool = False
    ) -> "Binning":
        rows = spread_sample(table.n_rows) if max_bins else np.arange(table.n_rows)
        if isinstance(table, Batched) and max_bins:
            table, rows = table.sample(rows), np.arange(len(rows))
        codes, levels = missing_codes(schema), count_levels(schema)

        def most_bins(column: int) -> int:
            if max_bins and max_bins <= BYTE:  # the gaps must fit in the byte too
                return min(max_bins, BYTE - 1 - len(codes[column]))
            return min(max_bins or len(rows), len(rows))

        if table.sparse:
            by_column = table.data[rows].tocsc()
            by_cells = (
                () if n_levels else sparse_edges(by_column, j, codes[j], most_bins(j), exact)
                for j, n_levels in enumerate(levels)
            )
            return cls(schema, Lists.of(by_cells), exact)
        columns, ordered = table.columns(), np.flatnonzero(np.equal(levels, 0))

        def edges_of(chosen: np.ndarray) -> list[np.ndarray]:
            values = gather(columns, rows, chosen, codes)
            values.sort()
            return [find_edges(own, most_bins(j), exact) for j, own in zip(chosen, values, strict=True)]

        groups = [ordered[a:b] for a, b in runs(len(ordered), COLUMNS_AT_ONCE)]
        found = map_threads(edges_of, groups, n_threads if len(rows) * len(ordered) > SERIAL_CELLS else 1)
        edges = (own for group in found for own in group)
        return cls(schema, Lists.of(() if n_levels else next(edges) for n_levels in levels), exact)

    @cached_property
    def n_codes(self) -> np.ndarray:
        """Per column, gaps included."""
        levels = np.array(count_levels(self.schema), np.int64)
        return levels + np.diff(self.edges.start) + 1 + np.diff(missing_codes(self.schema).start)

    def bins(self) -> Bins:
        schema = self.schema
        return Bins(range(len(schema.columns)), count_levels(schema), self.edges, missing_codes(schema))

    def encode(
        self,
        tables: Iterable[Encoded],
        n_rows: int,
        directions: np.ndarray,
        n_threads: int,
        by_column: bool = True,
    ) -> Codes:
        """The codes of `n_rows` rows that come in several tables. `by_column` adds a transposed copy."""
        rest = iter(tables)  # a worker makes its tables one at a time, and only once
        head = list(islice(rest, 1))
        if head and head[0].sparse:
            head += rest
        if head and all(table.sparse for table in head):
            cells = sparse.vstack([table.data for table in head], format="csc")
            if max(cells.nnz / MOST_SPARSE_SHARE, MOST_DENSE_CELLS) < n_rows * cells.shape[1]:
                return self._encode_sparse(cells, directions)
        bins, is_narrow = self.bins(), self.n_codes <= BYTE
        narrow, wide = np.flatnonzero(is_narrow), np.flatnonzero(~is_narrow)
        rows = np.empty((n_rows, len(narrow)), np.uint8)
        stripes = np.empty((len(narrow), n_rows), np.uint8) if by_column else None
        words = np.empty((len(wide), n_rows), np.uint32)

        def write(job: tuple[Columns, int, int, int]) -> None:
            columns, start, stop, first = job
            bins.write(columns, start, stop, narrow, rows, stripes, first + start)
            for axis in range(len(wide)):  # one at a time, so that its many edges stay in the cache
                bins.write(
                    columns, start, stop, wide[axis : axis + 1], None, words[axis : axis + 1], first + start
                )

        first = 0
        for table in chain(head, rest):
            for _, block in table.blocks():
                columns, cells = block.columns(), block.n_rows * bins.size
                used = n_threads if cells > SERIAL_CELLS else 1
                step = block.n_rows // (used * (1 + cells // CELLS_PER_CALL)) + 1
                map_threads(write, [(columns, *run, first) for run in runs(block.n_rows, step)], used)
                first += block.n_rows
        return Codes(bins, is_narrow, rows, stripes, words, directions, self.exact)

    def _encode_sparse(self, cells: sparse.csc_array, directions: np.ndarray) -> Codes:
        bins, n_columns = self.bins(), cells.shape[1]
        codes = bins.code_runs(cells.indptr.astype(np.int64), cells.data.astype(np.float64))
        zero_code = bins.code_runs(np.arange(n_columns + 1), np.zeros(n_columns))
        by_column = sparse.csc_array((codes, cells.indices, cells.indptr), cells.shape)
        return Codes.of_sparse(bins, by_column.sorted_indices(), zero_code, directions, self.exact)
