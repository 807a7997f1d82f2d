"""Oblique splits for the grower: which columns a sum may use, and how hard each node looks for one."""

import numpy as np

from treecore.oblique.search import SumSearch
from treecore.oblique.table import Table
from treecore_py.data.encoded import Encoded
from treecore_py.data.schema import Schema
from treecore_py.model.trees import Sums

MOST_TERMS = 32
ENTRY = 1.5  # times the log of the columns tried: about what the best of that many gains by chance
LEAST_ROWS = 10  # a smaller node gets no sum
MOST_ROWS, MOST_CELLS, ALWAYS_ROWS = 4096, 1 << 21, 256  # a larger one fits its sum to a sample


class ObliqueSearch(SumSearch):
    """The search of one thread."""

    columns: np.ndarray

    def rules(self) -> Sums:
        """The sums kept so far, in order."""
        start, column, weight, fill = self.kept()
        return Sums(start, self.columns[column], weight, fill)


class ObliqueKeys:
    """What the searches of one fit share.

    Where a node draws `max_features` columns to split on singly, it draws twice as many for its sum.
    """

    def __init__(
        self,
        schema: Schema,
        encoded: Encoded,
        directions: np.ndarray,
        l1: float = 0.0,
        max_features: int | None = None,
    ) -> None:
        ordered = [j for j, column in enumerate(schema.columns) if column.kind != "category"]
        self.columns = np.array(ordered, np.int32)
        self.directions = np.asarray(directions)[self.columns]
        codes = [schema.columns[j].codes for j in ordered]
        self.table = (sparse_table if encoded.sparse else dense_table)(encoded, self.columns, codes)
        n_drawn = len(ordered) if max_features is None else min(len(ordered), 2 * max_features)
        self.settings = {
            "l1": l1,
            "entry": ENTRY * np.log(max(n_drawn, 1)),
            "n_drawn": n_drawn,
            "least_rows": LEAST_ROWS,
            "most_rows": min(encoded.n_rows, MOST_ROWS, max(MOST_CELLS // (n_drawn + 1), ALWAYS_ROWS)),
            "most_terms": min(n_drawn, MOST_TERMS),
        }

    def search(self) -> ObliqueSearch:
        search = ObliqueSearch(self.table, self.directions, self.settings)
        search.columns = self.columns
        return search


def dense_table(encoded: Encoded, columns: np.ndarray, codes: list[tuple[float, ...]]) -> Table:
    data = encoded.data
    if isinstance(data, np.ndarray) and len(columns) == data.shape[1] and not any(codes):
        return Table(data)
    every = list(encoded.each_column())
    table = np.empty((encoded.n_rows, len(columns)))
    for column, j, own in zip(table.T, columns, codes, strict=True):
        column[:] = every[j]
        if own:
            column[np.isin(column, own)] = np.nan
    return Table(table)


def sparse_table(encoded: Encoded, columns: np.ndarray, codes: list[tuple[float, ...]]) -> Table:
    table = encoded.data[:, columns].astype(np.float64).tocsc()
    table.sum_duplicates()
    for j, own in enumerate(codes):
        if own:
            values = table.data[table.indptr[j] : table.indptr[j + 1]]
            values[np.isin(values, own)] = np.nan
    return Table(table.tocsr(), np.array([np.nan if 0 in own else 0.0 for own in codes]))
