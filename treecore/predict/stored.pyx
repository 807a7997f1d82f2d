"""The rows of a sparse table, laid out for prediction.

`place[column]` is one more than the column's place among those that the trees use, or 0.
"""

import numpy as np


cdef class StoredCells(Columns):
    """A canonical SciPy CSR array. It has no columns to read, so only prediction takes it."""

    @staticmethod
    def of(table):
        cdef StoredCells self = StoredCells([], table.shape[0])
        self.memory = Scratch()
        self.start = <const int64_t*>self.memory.hold(table.indptr, np.int64)
        self.column = <const int32_t*>self.memory.hold(table.indices, np.int32)
        self.value = <const double*>self.memory.hold(table.data, np.float64)
        return self

    cdef bint scatter(
        self, const uint32_t* place, Py_ssize_t start, Py_ssize_t size, double* block, Py_ssize_t row_step,
        Py_ssize_t column_step, bint clearing,
    ) noexcept nogil:
        """Write some rows into a block of zeros, and say whether they are free of NaN; or make it zeros again."""
        cdef Py_ssize_t i, at
        cdef bint whole = True
        for i in range(size):
            for at in range(self.start[start + i], self.start[start + i + 1]):
                if place[self.column[at]]:
                    block[(place[self.column[at]] - 1) * column_step] = 0 if clearing else self.value[at]
                    whole &= self.value[at] == self.value[at]
            block += row_step
        return whole


cdef class Masks:
    """Up to MASK_ROWS of the rows `start:stop` at a time, by column: entry `place[column]` of `columns`."""

    def __init__(self, StoredCells cells, Py_ssize_t n_used, Py_ssize_t start, Py_ssize_t stop):
        cdef Py_ssize_t most = 0
        self.memory, self.cells = Scratch(), cells
        while start < stop:
            most = max(most, cells.start[min(start + MASK_ROWS, stop)] - cells.start[start])
            start += MASK_ROWS
        self.columns = <Masked*>self.memory.zeros(n_used + 1, sizeof(Masked))
        self.live = <uint32_t*>self.memory.zeros(n_used + 2, sizeof(uint32_t))
        self.values = <double*>self.memory.zeros(most, sizeof(double))

    cdef void load(self, Py_ssize_t start, Py_ssize_t size) noexcept nogil:
        """The columns that no tree uses share entry 0, which takes no branch."""
        cdef const int64_t* bounds = self.cells.start + start
        cdef const int32_t* column = self.cells.column
        cdef const double* value = self.cells.value
        cdef const uint32_t* place = self.place
        cdef Masked* columns = self.columns
        cdef Masked* own
        cdef uint32_t* live = self.live
        cdef Py_ssize_t i, at, n_live = 0, filled = 0
        for i in range(self.n_live):
            columns[live[i]] = Masked(0, 0)
        for i in range(size):
            for at in range(bounds[i], bounds[i + 1]):
                live[n_live] = place[column[at]]
                own = columns + live[n_live]
                n_live += own.rows == 0
                own.rows |= 1ULL << i
                own.first += 1
        for i in range(n_live):
            filled += columns[live[i]].first
            columns[live[i]].first = filled
        for at in range(bounds[size] - 1, bounds[0] - 1, -1):
            own = columns + place[column[at]]
            own.first -= 1
            self.values[own.first] = value[at]
        self.n_live = n_live
