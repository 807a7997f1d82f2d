"""From encoded columns to bin codes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from treecore.bins import Bins
from treecore.codes import Codes
from treecore.columns import Columns
from treecore.sampling import uniforms
from treecore_py.data.batches import Batched
from treecore_py.data.encoded import Encoded
from treecore_py.data.schema import Schema
from treecore_py.growth.edges import EdgeFinder
from treecore_py.growth.thin import PROBE_ROWS, Thin
from treecore_py.model.predictor import BYTE, count_levels, missing_codes
from treecore_py.model.trees import Lists
from treecore_py.threads import map_threads, row_runs

EDGE_SAMPLE = 200_000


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
        """A column is thin if at most `thin_share` of its cells are unusual. Leaves have `fewest` rows."""
        rows = spread_sample(table.n_rows) if max_bins else np.arange(table.n_rows)
        if isinstance(table, Batched) and max_bins:
            table, rows = table.sample(rows), np.arange(len(rows))
        thin = Thin.find(table, spread_sample(table.n_rows, PROBE_ROWS), thin_share, fewest)
        edges = EdgeFinder(schema, table, rows, max_bins, exact, fewest).edges(thin, n_threads)
        return cls(schema, edges, exact, thin)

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
        dense = np.arange(bins.size) if thin is None else np.flatnonzero(thin.is_dense)
        dense_bins, is_narrow = bins if thin is None else self.bins(dense), self.n_codes[dense] <= BYTE
        narrow, wide = np.flatnonzero(is_narrow), np.flatnonzero(~is_narrow)
        rows = np.empty((n_rows, len(narrow)), np.uint8)
        stripes = np.empty((len(narrow), n_rows), np.uint8) if len(narrow) <= most_transposed else None
        words = np.empty((len(wide), n_rows), np.uint32)

        def write(columns: Columns, first: int, run: tuple[int, int]) -> None:
            dense_bins.write(columns, *run, narrow, rows, stripes, first + run[0])
            for j in range(len(wide)):  # one at a time, so that its many edges stay in the cache
                dense_bins.write(columns, *run, wide[j : j + 1], None, words[j : j + 1], first + run[0])

        first, cells = 0, []
        for part in _parts(tables):
            if thin is not None:
                cells.append(thin.cells(part, n_threads))
                part = part.select(dense)
            for at, block in part.blocks() if len(dense) else ():
                runs, used = row_runs(block.n_rows, len(dense), n_threads)
                map_threads(partial(write, block.columns(), first + at.start), runs, used)
            first += part.n_rows
        stored = None if thin is None else thin.codes(bins, cells)
        return Codes(bins, dense[narrow], rows, stripes, dense[wide], words, stored, directions, self.exact)


def _parts(tables: Iterable[Encoded]) -> Iterator[Encoded]:
    """The tables that are in memory, and the batches of those that are not."""
    for table in tables:
        yield from (block for _, block in table.blocks()) if isinstance(table, Batched) else [table]
