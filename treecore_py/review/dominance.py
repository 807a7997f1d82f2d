"""Which rows of a table dominate which, and how each column moves with the target."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from treecore.dominance import count_pairs, count_sparse_pairs
from treecore_py.data.encoded import Encoded
from treecore_py.data.schema import Column
from treecore_py.model.trees import offsets
from treecore_py.threads import map_threads, runs

CELLS_PER_CALL = 1 << 29
SPARSE_SHARE = 1 / 16  # of the ranks: where fewer are not 0, comparing those alone is faster

Rows = np.ndarray | slice
Ranks = tuple[Rows, np.ndarray]  # of some rows; the others have 0


class Ranked:
    """A column as positions among its distinct values. `values` are those of `rows`, and the rest are 0."""

    def __init__(self, column: Column, rows: Rows, values: np.ndarray, n_rows: int) -> None:
        distinct, positions = np.unique(np.append(values, 0), return_inverse=True)
        self.rows, self.positions, self.zero = rows, positions[:-1], positions[-1]
        self.counts = np.bincount(self.positions, minlength=len(distinct))
        self.counts[self.zero] += n_rows - len(values)
        self.gaps = np.isnan(distinct).astype(np.int32)  # 0 for an ordinary value, 1 for NaN, then the codes
        for gap, code in enumerate(column.codes, 2):
            self.gaps[distinct == code] = gap

    def ranks(self, direction: int) -> list[Ranks]:
        """Ranks that all rise just when the column moves its way. Opposite ones demand equality."""
        order = np.where(self.gaps, 0, np.arange(len(self.gaps), dtype=np.int32))
        tables = [direction * order] if direction else [order, -order]
        tables += [self.gaps, -self.gaps] if self.gaps.any() else []
        usual = self.counts.argmax() if isinstance(self.rows, slice) else self.zero
        return [(self.rows, (table - table[usual])[self.positions]) for table in tables]

    def correlation(self, target: np.ndarray, centred: np.ndarray) -> tuple[float, int]:
        """Spearman's correlation over the rows that have a value, and their number.

        `target` has dense ranks, and `centred` is `unit_ranks` of it by row.
        """
        counts = np.where(self.gaps, 0, self.counts)
        if self.gaps.any():
            present = np.full(len(target), not self.gaps[self.zero])
            present[self.rows] = (self.gaps == 0)[self.positions]
            centred = unit_ranks(np.bincount(target, present))[target] * present
        own = unit_ranks(counts)  # a shift changes nothing, as `centred` adds up to 0
        found = ((own - own[self.zero])[self.positions] * centred[self.rows]).sum()
        return min(max(float(found), -1.0), 1.0), int(counts.sum())


def unit_ranks(counts: np.ndarray) -> np.ndarray:
    """The mid-rank of each value, given how many rows have it, scaled to sum to 0 and its squares to 1."""
    below = counts.cumsum()
    ranks = below - (counts + below[-1]) / 2
    return ranks / (np.sqrt((counts * ranks * ranks).sum()) or np.inf)


def stored_columns(table: Encoded) -> Iterator[tuple[Rows, np.ndarray]]:
    """Each column's rows and their values. A sparse table's other rows hold 0."""
    if not table.sparse:
        return ((slice(None), values) for values in table.each_column())
    cells = table.data.tocsc()
    return ((cells.indices[a:b], cells.data[a:b]) for a, b in pairwise(cells.indptr.tolist()))


def compare(
    target: np.ndarray, ranks: list[Ranks], others: np.ndarray, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's clashes, and for each of `others` its shares of comparable and of clashing partners."""
    n_rows, n_cells = len(target), sum(int(np.count_nonzero(values)) for _, values in ranks)
    count: Callable[..., tuple[np.ndarray, np.ndarray]]
    if n_cells < SPARSE_SHARE * n_rows * len(ranks):
        count, width = partial(count_sparse_pairs, target, *_by_row(ranks, n_rows)), 16 + n_cells // n_rows
    else:
        matrix = np.zeros((1 + len(ranks), n_rows), np.int32)
        for whole, (rows, values) in zip(matrix, [(slice(None), target), *ranks], strict=True):
            whole[rows] = values
        count, width = partial(count_pairs, matrix), len(matrix)
    clashes, totals = np.zeros(n_rows), np.zeros((len(others), 2))
    parts = runs(n_rows, max(256, CELLS_PER_CALL // (len(others) * width)))
    for first, last in runs(len(parts), 4 * n_threads):
        counts = map_threads(lambda part: count(*part, others), parts[first:last], n_threads)
        for (start, stop), (by_row, by_other) in zip(parts[first:last], counts, strict=True):
            clashes[start:stop] = by_row[:, 1]
            totals += by_other
    return clashes * (n_rows / len(others)), (totals - [1, 0]) / (n_rows - 1)


def _by_row(ranks: list[Ranks], n_rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The arrays that `count_sparse_pairs` takes."""
    every, kept = np.arange(n_rows), [(rows, values, values != 0) for rows, values in ranks]
    rows = [every[rows][stored] for rows, _, stored in kept]
    values = np.concatenate([values[stored] for _, values, stored in kept])
    cells = values, np.concatenate(rows), offsets(list(map(len, rows)))
    table = sparse.csc_array(cells, (n_rows, len(ranks))).tocsr()
    signs = np.zeros((n_rows, 2), np.uint64)
    places = np.repeat(every, np.diff(table.indptr)), (table.data < 0).astype(np.intp)
    np.bitwise_or.at(signs, places, 1 << (table.indices % 61).astype(np.uint64))
    return table.indptr.astype(np.int64), table.indices.astype(np.int32), table.data, signs
