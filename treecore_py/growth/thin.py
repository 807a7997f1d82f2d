"""Finding the columns that are nearly all zeros or all gaps, and their other cells."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from treecore.bins import Bins
from treecore.edges import gather
from treecore.thin import FOUND, ThinCodes, unusual_cells
from treecore_py.data.encoded import Encoded
from treecore_py.threads import map_threads, row_runs

PROBE_ROWS = 512
FEWEST_COLUMNS = 24  # fewer cost less as bytes than a list of each row's cells does
FEWEST_CELLS = 50_000


@dataclass(frozen=True, eq=False)
class Thin:
    """Some ascending `columns`, and the `usual` value of each: 0 or NaN."""

    columns: np.ndarray
    usual: np.ndarray
    is_dense: np.ndarray  # by column of the table; one that is neither dense nor thin is not stored
    fewest: int  # unusual cells that a column needs, or no leaf could be made of them

    @classmethod
    def find(cls, table: Encoded, probe: np.ndarray, share: float, fewest: int) -> "Thin | None":
        """The columns with at most a `share` of unusual cells. A dense table is judged by rows `probe`."""
        width = table.n_columns
        if not share or width < FEWEST_COLUMNS or table.n_rows * width < FEWEST_CELLS:
            return None
        rare, usual = np.zeros(width, bool), np.zeros(width)
        if table.sparse:
            stored = np.bincount(table.data.indices, minlength=width)
            thin, rare = stored <= share * table.n_rows, stored < fewest
        else:
            values = gather(table.columns(), probe, np.arange(width))
            zeros, gaps = (np.count_nonzero(at, axis=1) for at in (values == 0, np.isnan(values)))
            thin, usual[gaps > zeros] = np.maximum(zeros, gaps) >= (1 - share) * len(probe), np.nan
        if np.count_nonzero(thin | rare) < FEWEST_COLUMNS:
            return None
        columns = np.flatnonzero(thin & ~rare)
        return cls(columns, usual[columns], ~(thin | rare), fewest)

    def cells(self, table: Encoded, n_threads: int) -> sparse.csc_array:
        """Every unusual cell, and perhaps some zeros: (rows, thin columns)."""
        if table.sparse and not np.isnan(self.usual).any():
            return table.data[:, self.columns].tocsc()
        parts = []
        for at, block in table.blocks():
            columns, (runs, used) = block.columns(), row_runs(block.n_rows, len(self.columns), n_threads)
            jobs = [(columns, *run, self.columns, self.usual) for run in runs]
            for part in map_threads(lambda job: unusual_cells(*job), jobs, used):
                part["row"] += at.start
                parts.append(part)
        rows, places, values = (np.concatenate([part[name] for part in parts]) for name in FOUND.names or ())
        return sparse.coo_array((values, (rows, places)), (table.n_rows, len(self.columns))).tocsc()

    def codes(self, bins: Bins, parts: list[sparse.csc_array]) -> ThinCodes:
        """From the `cells` of consecutive tables."""
        cells = sparse.vstack(parts, "csc")
        cells.sort_indices()
        start, rows = cells.indptr.astype(np.int64), cells.indices.astype(np.uint32)
        codes = bins.code_runs(self.columns, start, cells.data.astype(np.float64, copy=False))
        usual = bins.code_runs(self.columns, np.arange(len(start)), self.usual)
        return ThinCodes(cells.shape[0], self.columns, usual, start, rows, codes, self.fewest)
