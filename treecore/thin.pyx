"""Thin columns: those in which nearly every row has one usual value, a zero or a gap. Only the rest are kept."""

import numpy as np

from treecore.columns cimport Columns, read
from treecore.memory cimport Growing
from treecore.split.sorting cimport sort_in_place

cdef enum:
    BLOCK = 64


def unusual_cells(
    Columns columns, Py_ssize_t start, Py_ssize_t stop, const int64_t[::1] chosen, const double[::1] usual
):
    """The cells of rows `start:stop` in which column `chosen[i]` is not `usual[i]`: their row, i and value."""
    cdef Growing rows = Growing(np.int32), places = Growing(np.int32), values = Growing(np.float64)
    cdef double block[BLOCK]
    cdef int at[BLOCK]
    cdef int* own_rows
    cdef int* own_places
    cdef double* own_values
    cdef Py_ssize_t size, place, i, n
    cdef double value
    with nogil:
        while start < stop:
            size = min(<Py_ssize_t>BLOCK, stop - start)
            for place in range(chosen.shape[0]):
                columns.fetch(start + size, size, place, chosen.shape[0])
                read(&columns.columns[chosen[place]], start, size, block)
                n, value = 0, usual[place]
                for i in range(size):
                    at[n] = i
                    n += block[i] != value if value == value else block[i] == block[i]
                own_rows, own_places = <int*>rows.extend(n), <int*>places.extend(n)
                own_values = <double*>values.extend(n)
                for i in range(n):
                    own_rows[i], own_places[i], own_values[i] = start + at[i], place, block[at[i]]
            start += size
    return rows.to_array(), places.to_array(), values.to_array()


cdef class ThinCodes:
    """The codes that differ from their column's `usual` one, by row and by column. Threads may share it.

    Column `columns[i]` has the ascending `rows` and their `codes` from `start[i]` to `start[i + 1]`.
    One with under `fewest` unusual rows cannot be split, and is left out.
    """

    def __init__(
        self, Py_ssize_t n_rows, columns, const uint32_t[::1] usual, const int64_t[::1] start,
        const uint32_t[::1] rows, const uint32_t[::1] codes, Py_ssize_t fewest,
    ):
        self.memory = Scratch()
        self.usual = <uint32_t*>self.memory.zeros(len(columns), sizeof(uint32_t))
        self.start = <int64_t*>self.memory.zeros(len(columns) + 1, sizeof(int64_t))
        self.by_column = <uint64_t*>self.memory.zeros(len(rows), sizeof(uint64_t))
        self.row_start = <int64_t*>self.memory.zeros(n_rows + 2, sizeof(int64_t))
        self.by_row = <Cell*>self.memory.zeros(len(rows), sizeof(Cell))
        cdef uint64_t[::1] spare = np.empty(np.diff(start).max(initial=0) + 1, np.uint64)
        cdef int64_t[::1] kept = np.empty(len(columns), np.int64)
        cdef int64_t* filled = self.row_start + 1  # where each row's next cell goes, and so in the end its end
        cdef Py_ssize_t i, at, end, place
        cdef uint32_t row
        with nogil:
            for i in range(usual.shape[0]):
                end = self.n_cells
                for at in range(start[i], start[i + 1]):
                    self.by_column[end] = <uint64_t>codes[at] << 32 | rows[at]
                    end += codes[at] != usual[i]
                if end - self.n_cells >= fewest:
                    sort_in_place(self.by_column + self.n_cells, end - self.n_cells, &spare[0])
                    kept[self.size], self.usual[self.size] = i, usual[i]
                    self.size += 1
                    self.start[self.size] = self.n_cells = end
            for at in range(self.n_cells):
                filled[<uint32_t>self.by_column[at] + 1] += 1
            for i in range(n_rows):
                filled[i + 1] += filled[i]
            for place in range(self.size):
                for at in range(self.start[place], self.start[place + 1]):
                    row = <uint32_t>self.by_column[at]
                    self.by_row[filled[row]] = Cell(place, self.by_column[at] >> 32)
                    filled[row] += 1
        self.columns = columns[np.asarray(kept[:self.size])]
