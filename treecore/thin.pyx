"""Thin columns: those in which nearly every row has one usual value, a zero or a gap. Only the rest are kept."""

import numpy as np

from libc.stdint cimport int32_t

from treecore.columns cimport Columns, Strided, cell, differs
from treecore.cpu cimport rarely
from treecore.memory cimport Growing
from treecore.split.sorting cimport sort_in_place


cdef struct Found:
    int32_t row, place
    double value


FOUND = np.dtype([("row", np.int32), ("place", np.int32), ("value", np.float64)])


cdef inline int note(Growing found, double value, double usual, int32_t row, int32_t place) except -1 nogil:
    if rarely(differs(value, usual)):
        (<Found*>found.extend(1))[0] = Found(row, place, value)
    return 0


def unusual_cells(
    Columns columns, Py_ssize_t start, Py_ssize_t stop, const int64_t[::1] chosen, const double[::1] usual
):
    """The cells of rows `start:stop` in which column `chosen[place]` is not `usual[place]`, as FOUND records."""
    cdef Growing found = Growing(FOUND)
    cdef const Strided* each = columns.columns
    cdef Strided column
    cdef Py_ssize_t place, row
    with nogil:
        if columns.row_bytes:  # in the order of memory
            for row in range(start, stop):
                for place in range(chosen.shape[0]):
                    note(found, cell(each + chosen[place], row), usual[place], row, place)
        else:
            for place in range(chosen.shape[0]):
                column = each[chosen[place]]
                for row in range(start, stop):
                    note(found, cell(&column, row), usual[place], row, place)
    return found.to_array()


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
