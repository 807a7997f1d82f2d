"""From encoded columns to bin codes."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from treecore.bins import Bins
from treecore.codes import Codes
from treecore.columns import Columns
from treecore.edges import find_edges, gather
from treecore.sampling import uniforms
from treecore.thin import ThinCodes
from treecore_py.data.batches import Batched
from treecore_py.data.encoded import Encoded
from treecore_py.data.schema import Schema
from treecore_py.growth.thin import PROBE_ROWS, Thin, sorted_values
from treecore_py.model.predictor import BYTE, count_levels, missing_codes
from treecore_py.model.trees import Lists
from treecore_py.threads import SERIAL_CELLS, map_threads, row_runs, runs

EDGE_SAMPLE = 200_000
COLUMNS_AT_ONCE = 8  # one cache line of a row of float64
# Where a leaf needs many rows, a column with few gets fewer bins than values: they would only take time.
BINS_PER_LEAF, MOST_ROWS_PER_BIN = 8, 3
SORTED_AT_ONCE = 50_000  # cells: short columns are sorted more than COLUMNS_AT_ONCE at a time


def spread_sample(n_rows: int, most: int = EDGE_SAMPLE) -> np.ndarray:
    """One row from each of `most` equal runs: it depends on the number of rows alone."""
    if n_rows <= most:
        return np.arange(n_rows)
    start = np.arange(most + 1) * n_rows // most
    return start[:-1] + (uniforms(0, 0, most) * np.diff(start)).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Binning:
    """Each column's bins. With `exact`, each value has its own, and `edges` are the values."""

    schema: Schema
    edges: Lists
    exact: bool = False
    thin: Thin | None = None
    fewest: int = 1  # rows in a leaf

    @classmethod
    def learn(
        cls,
        schema: Schema,
        table: Encoded,
        max_bins: int | None,
        n_threads: int,
        exact: bool = False,
        thin_share: float = 0.0,
        fewest: int = 1,
    ) -> "Binning":
        """A column is thin if at most `thin_share` of its cells are unusual. That changes no edge."""
        rows = spread_sample(table.n_rows) if max_bins else np.arange(table.n_rows)
        if isinstance(table, Batched) and max_bins:
            table, rows = table.sample(rows), np.arange(len(rows))
        thin = Thin.find(table, spread_sample(table.n_rows, PROBE_ROWS), thin_share, fewest)
        if (thin is not None or table.sparse) and len(rows) < table.n_rows:
            table, rows = Encoded(table.data, table.n_rows).take(rows), np.arange(len(rows))
        codes, ordered = missing_codes(schema), count_levels(schema) == 0
        most_bins = np.full(len(ordered), min(max_bins or len(rows), len(rows)))
        if max_bins and max_bins <= BYTE:  # the gaps must fit in the byte too
            most_bins = np.minimum(max_bins, BYTE - 1 - np.diff(codes.start))
        dense = np.flatnonzero(ordered if thin is None else thin.others(ordered))
        rows_per_bin = min(1 + fewest // BINS_PER_LEAF, MOST_ROWS_PER_BIN)

        def edges_of(chosen: np.ndarray, start: np.ndarray, values: np.ndarray, zeros: np.ndarray) -> Lists:
            return Lists(
                *find_edges(chosen, start, values, zeros, most_bins[chosen], rows_per_bin, codes, exact)
            )

        def dense_edges(chosen: np.ndarray) -> Lists:
            if table.sparse:
                values = table.data[:, chosen].astype(np.float64).T.toarray(order="C")
            else:
                values = gather(columns, rows, chosen)
            values.sort()
            return edges_of(chosen, np.arange(len(chosen) + 1) * len(rows), values.ravel(), 0 * chosen)

        columns = Columns([], 0) if table.sparse else table.columns()
        step = max(COLUMNS_AT_ONCE, (SORTED_AT_ONCE + (table.data.nnz if table.sparse else 0)) // len(rows))
        groups = [dense[a:b] for a, b in runs(len(dense), step)]
        parts = map_threads(dense_edges, groups, n_threads if len(rows) * len(dense) > SERIAL_CELLS else 1)
        if len(dense) == len(ordered) > 0:
            return cls(schema, Lists.join(parts), exact, thin, fewest)
        place = np.ones(len(ordered), np.int64)  # among the lists: first none, then one bin for all
        place[dense] = 2 + np.arange(len(dense))
        if thin is not None:
            cells = thin.cells(table, n_threads)
            start = cells.indptr.astype(np.int64)
            zeros = (len(rows) - np.diff(start)) * (thin.usual == 0)
            parts.append(edges_of(thin.columns, start, sorted_values(cells), zeros))
            place[thin.columns] = 2 + len(dense) + np.arange(len(thin.columns))
        edges = Lists.join([Lists.of([(), [np.inf]]), *parts]).take(place * ordered)
        return cls(schema, edges, exact, thin, fewest)

    @cached_property
    def n_codes(self) -> np.ndarray:
        """Per column, gaps included."""
        n_gaps = 1 + np.diff(missing_codes(self.schema).start)
        return count_levels(self.schema) + np.diff(self.edges.start) + n_gaps

    def bins(self, chosen: np.ndarray | None = None) -> Bins:
        """For every column, or for a table of the `chosen` ones alone."""
        levels, edges, codes = count_levels(self.schema), self.edges, missing_codes(self.schema)
        if chosen is not None:
            levels, edges, codes = levels[chosen], edges.take(chosen), codes.take(chosen)
        return Bins(np.arange(len(levels)), levels, edges, codes)

    def encode(
        self,
        tables: Iterable[Encoded],
        n_rows: int,
        directions: np.ndarray,
        n_threads: int,
        most_transposed: float = np.inf,
    ) -> Codes:
        """The codes of `n_rows` rows that come in several tables, each of which is read once.

        Up to `most_transposed` byte columns get a transposed copy too.
        """
        bins, thin = self.bins(), self.thin
        dense = (
            np.arange(bins.size) if thin is None else np.flatnonzero(thin.others(np.ones(bins.size, bool)))
        )
        dense_bins, is_narrow = bins if thin is None else self.bins(dense), self.n_codes[dense] <= BYTE
        narrow, wide = np.flatnonzero(is_narrow), np.flatnonzero(~is_narrow)
        rows = np.empty((n_rows, len(narrow)), np.uint8)
        stripes = np.empty((len(narrow), n_rows), np.uint8) if len(narrow) <= most_transposed else None
        words = np.empty((len(wide), n_rows), np.uint32)

        def write(job: tuple[Columns, int, int, int]) -> None:
            columns, start, stop, first = job
            dense_bins.write(columns, start, stop, narrow, rows, stripes, first + start)
            for j in range(len(wide)):  # one at a time, so that its many edges stay in the cache
                dense_bins.write(columns, start, stop, wide[j : j + 1], None, words[j : j + 1], first + start)

        first, cells = 0, []
        for table in tables:
            for _, part in [(None, table)] if table.sparse else table.blocks():
                if thin is not None:
                    cells.append(thin.cells(part, n_threads))
                for at, block in (
                    (part if thin is None else part.select(dense)).blocks() if len(dense) else ()
                ):
                    columns, (own, used) = block.columns(), row_runs(block.n_rows, len(dense), n_threads)
                    map_threads(write, [(columns, *run, first + at.start) for run in own], used)
                first += part.n_rows
        stored = None if thin is None else _thin_codes(bins, thin, sparse.vstack(cells, "csc"), self.fewest)
        return Codes(bins, dense[narrow], rows, stripes, dense[wide], words, stored, directions, self.exact)


def _thin_codes(bins: Bins, thin: Thin, cells: sparse.csc_array, fewest: int) -> ThinCodes:
    cells.sort_indices()
    start, rows = cells.indptr.astype(np.int64), cells.indices.astype(np.uint32)
    codes = bins.code_runs(thin.columns, start, cells.data.astype(np.float64, copy=False))
    usual = bins.code_runs(thin.columns, np.arange(len(start)), thin.usual)
    return ThinCodes(cells.shape[0], thin.columns, usual, start, rows, codes, fewest)
