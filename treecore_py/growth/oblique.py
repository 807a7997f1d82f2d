"""Oblique splits for the grower: which columns a sum may use, and how hard each node looks for one."""

import numpy as np

from treecore.oblique.search import SumSearch
from treecore.oblique.table import Table
from treecore_py.data.encoded import Encoded
from treecore_py.data.schema import Schema
from treecore_py.model.predictor import count_levels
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
        self.columns = ordered_columns(schema)
        self.directions = np.asarray(directions)[self.columns]
        self.table = (
            sparse_table(schema, encoded, self.columns)
            if encoded.sparse
            else Table(dense_numbers(schema, encoded, self.columns))
        )
        n_drawn = len(self.columns) if max_features is None else min(len(self.columns), 2 * max_features)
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


def ordered_columns(schema: Schema) -> np.ndarray:
    """The positions of the columns that can be terms of a sum."""
    return np.flatnonzero(np.equal(count_levels(schema), 0)).astype(np.int32)


def codes_among(schema: Schema, columns: np.ndarray) -> dict[int, tuple[float, ...]]:
    """The missing-value codes of those of `columns` that have any, by their place in `columns`."""
    coded = np.isin(columns, [j for j, column in schema.special.items() if column.codes])
    return {place: schema.special[columns[place]].codes for place in np.flatnonzero(coded).tolist()}


def dense_numbers(schema: Schema, encoded: Encoded, columns: np.ndarray) -> np.ndarray:
    """The ascending `columns` as (rows, columns), with NaN for every gap. It may be the input itself."""
    data, codes = encoded.data, codes_among(schema, columns)
    if isinstance(data, np.ndarray) and len(columns) == data.shape[1] and not codes:
        return data
    if isinstance(data, list):
        table = np.empty((encoded.n_rows, len(columns)))
        for place, j in enumerate(columns):
            table[:, place] = data[j]
    else:
        table = np.asarray(data[:, columns].toarray() if encoded.sparse else data[:, columns], np.float64)
    for place, own in codes.items():
        table[np.isin(table[:, place], own), place] = np.nan
    return table


def sparse_table(schema: Schema, encoded: Encoded, columns: np.ndarray) -> Table:
    table, absent = encoded.data[:, columns].astype(np.float64).tocsc(), np.zeros(len(columns))
    table.sum_duplicates()
    for place, own in codes_among(schema, columns).items():
        values = table.data[table.indptr[place] : table.indptr[place + 1]]
        values[np.isin(values, own)] = np.nan
        absent[place] = np.nan if 0 in own else 0
    return Table(table.tocsr(), absent)
