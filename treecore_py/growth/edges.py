"""Where each column's bins end, from a sample of its values."""

from typing import Any

import numpy as np

from treecore.edges import find_edges, gather
from treecore_py.data.encoded import Encoded
from treecore_py.data.schema import Schema
from treecore_py.growth.thin import Thin
from treecore_py.model.predictor import BYTE, count_levels, missing_codes
from treecore_py.model.trees import Lists
from treecore_py.threads import SERIAL_CELLS, map_threads, runs

COLUMNS_AT_ONCE = 8  # one cache line of a row of float64
SORTED_AT_ONCE = 50_000  # cells: short columns are sorted more than COLUMNS_AT_ONCE at a time
# Where a leaf needs many rows, a column with few gets fewer bins than values: they would only take time.
BINS_PER_LEAF, MOST_ROWS_PER_BIN = 8, 3


class EdgeFinder:
    """For the `rows` of a table, and leaves of at least `fewest` rows."""

    def __init__(
        self, schema: Schema, table: Encoded, rows: np.ndarray, max_bins: int | None, exact: bool, fewest: int
    ) -> None:
        self.table, self.rows, self.exact = table, rows, exact
        self.codes, self.ordered = missing_codes(schema), count_levels(schema) == 0
        self.rows_per_bin = min(1 + fewest // BINS_PER_LEAF, MOST_ROWS_PER_BIN) if max_bins else 1
        self.max_bins = np.full(len(self.ordered), min(max_bins or len(rows), len(rows)))
        if max_bins and max_bins <= BYTE:  # the gaps must fit in the byte too
            self.max_bins = np.minimum(max_bins, BYTE - 1 - np.diff(self.codes.start))

    def edges(self, thin: Thin | None, n_threads: int) -> Lists:
        """Of every column, and the same whichever are `thin`. A category has none."""
        dense = np.flatnonzero(self.ordered if thin is None else self.ordered & thin.is_dense)
        parts = self._of_dense(dense, n_threads)
        if len(dense) == len(self.ordered) > 0:
            return Lists.join(parts)
        place = np.ones(len(self.ordered), np.int64)  # list 0 is empty, and list 1 is one bin for all
        place[dense] = 2 + np.arange(len(dense))
        if thin is not None:
            parts.append(self._of_thin(thin, n_threads))
            place[thin.columns] = 2 + len(dense) + np.arange(len(thin.columns))
        return Lists.join([Lists.of([(), [np.inf]]), *parts]).take(place * self.ordered)

    def _sample(self) -> Encoded:
        whole = Encoded(self.table.data, self.table.n_rows)
        return whole if len(self.rows) == whole.n_rows else whole.take(self.rows)

    def _find(self, columns: np.ndarray, start: np.ndarray, values: np.ndarray, zeros: np.ndarray) -> Lists:
        limits = self.max_bins[columns], self.rows_per_bin
        return Lists(*find_edges(columns, start, values, zeros, *limits, self.codes, self.exact))

    def _of_dense(self, columns: np.ndarray, n_threads: int) -> list[Lists]:
        n_rows, table = len(self.rows), self.table
        source: Any = self._sample().data.tocsc() if table.sparse else table.columns()

        def of_group(group: np.ndarray) -> Lists:
            if table.sparse:
                values = source[:, group].astype(np.float64).T.toarray(order="C")
            else:
                values = gather(source, self.rows, group)
            values.sort()
            return self._find(group, np.arange(len(group) + 1) * n_rows, values.ravel(), np.zeros_like(group))

        groups = [columns[a:b] for a, b in runs(len(columns), max(COLUMNS_AT_ONCE, SORTED_AT_ONCE // n_rows))]
        return map_threads(of_group, groups, n_threads if n_rows * len(columns) > SERIAL_CELLS else 1)

    def _of_thin(self, thin: Thin, n_threads: int) -> Lists:
        cells = thin.cells(self._sample(), n_threads)
        start, order = cells.indptr.astype(np.int64), np.argsort(cells.data)
        places = np.repeat(np.arange(len(thin.columns)), np.diff(start))[order]
        by_column = np.sort(places * len(order) + np.arange(len(order))) % max(len(order), 1)
        zeros = (len(self.rows) - np.diff(start)) * (thin.usual == 0)
        return self._find(thin.columns, start, cells.data[order[by_column]].astype(np.float64), zeros)
