"""The training rows as bin codes, which both splitters read."""

import numpy as np


cdef Entries hold_entries(Scratch memory, table):
    return Entries(
        <const int64_t*>memory.hold(table.indptr, np.int64),
        <const uint32_t*>memory.hold(table.indices, np.uint32),
        <const uint32_t*>memory.hold(table.data, np.uint32),
    )


cdef inline void fill(uint32_t* out, Py_ssize_t size, uint32_t code) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        out[i] = code


cdef class Codes:
    """What `Bins.write` wrote, with one axis per column. Threads may share it.

    The `narrow` columns are bytes in `by_row` (rows, narrow) and, unless it is None, in `by_column` too.
    The rest are uint32 in `wide` (columns, rows). With `exact`, the edges of `bins` are the values seen.
    """

    def __init__(self, Bins bins, narrow, by_row, by_column, wide, directions, bint exact):
        self.memory = Scratch()
        self.bins, self.exact = bins, exact
        self.n_rows, self.n_narrow = by_row.shape
        self.n_columns = bins.size
        self.by_row = <const uint8_t*>self.memory.hold(by_row, np.uint8)
        self.directions = <const int8_t*>self.memory.hold(directions, np.int8)
        self.stripes = <Stripe*>self.memory.zeros(bins.size, sizeof(Stripe))
        self.place = <Py_ssize_t*>self.memory.zeros(bins.size, sizeof(Py_ssize_t))
        cdef const uint8_t* stripes = <const uint8_t*>self.memory.hold(by_column, np.uint8)
        cdef const uint32_t* words = <const uint32_t*>self.memory.hold(wide, np.uint32)
        cdef Py_ssize_t column, n_narrow = 0, n_wide = 0
        cdef Axis* axis
        for column in range(bins.size):
            axis = &bins.axes[column]
            self.most_codes = max(self.most_codes, axis.n_values + axis.n_gaps)
            if not narrow[column]:
                self.stripes[column] = Stripe(<const uint8_t*>(words + n_wide * self.n_rows), 4, True)
                self.place[column] = n_wide
                n_wide += 1
                continue
            if stripes == NULL:
                self.stripes[column] = Stripe(self.by_row + n_narrow, self.n_narrow, False)
            else:
                self.stripes[column] = Stripe(stripes + n_narrow * self.n_rows, 1, False)
            self.place[column] = n_narrow
            n_narrow += 1

    @staticmethod
    def of_sparse(Bins bins, by_column, zero_code, directions, bint exact):
        """From a SciPy CSC array of codes, whose other cells have each column's `zero_code`."""
        no_rows = np.empty((0, 0))
        cdef Codes self = Codes(bins, np.zeros(bins.size, bool), no_rows, None, no_rows, directions, exact)
        self.n_rows, self.sparse = by_column.shape[0], True
        self.column_entries = hold_entries(self.memory, by_column)
        self.row_entries = hold_entries(self.memory, by_column.tocsr())
        self.zero_code = <const uint32_t*>self.memory.hold(zero_code, np.uint32)
        return self

    cdef Py_ssize_t gather(
        self, Py_ssize_t column, const uint32_t* rows, Py_ssize_t size, uint32_t* out, uint32_t* positions
    ) noexcept nogil:
        """Count the stored cells of some ascending rows of a sparse table.

        With `positions`, lists those and their codes. Without, writes every row's code, unless none is stored.
        """
        cdef int64_t first = self.column_entries.start[column]
        cdef const uint32_t* stored = self.column_entries.index + first
        cdef Py_ssize_t n_stored = self.column_entries.start[column + 1] - first, turn, i, at
        cdef Py_ssize_t found = 0
        for turn in range(min(n_stored, size)):  # look the shorter list up in the longer
            if n_stored < size:
                i, at = first_from(rows, size, stored[turn]) - rows, turn
            else:
                i, at = turn, first_from(stored, n_stored, rows[turn]) - stored
            if i < size and at < n_stored and rows[i] == stored[at]:
                if positions != NULL:
                    positions[found], i = i, found
                elif not found:
                    fill(out, size, self.zero_code[column])
                out[i] = self.column_entries.code[first + at]
                found += 1
        return found

    cdef double threshold(self, Py_ssize_t column, uint32_t below, uint32_t above, uint32_t* last) noexcept nogil:
        """A threshold halfway between two codes. Writes the last code that it sends left."""
        cdef const double* edges = self.bins.axes[column].edges
        last[0] = below + (above - below - 1) // 2
        return between(edges[below], edges[above]) if self.exact else edges[last[0]]
