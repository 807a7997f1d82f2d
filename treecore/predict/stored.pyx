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

    cdef void mark(
        self, const uint32_t* place, Py_ssize_t start, Py_ssize_t size, uint64_t* masks, double* values, Py_ssize_t step
    ) noexcept nogil:
        """For each cell of up to 64 rows, set its row's bit in `masks[place]` and write `values[place, row]`."""
        cdef const int32_t* column = self.column
        cdef const double* value = self.value
        cdef Py_ssize_t i, at, own
        for i in range(size):
            for at in range(self.start[start + i], self.start[start + i + 1]):
                own = place[column[at]]
                masks[own] |= 1ULL << i
                values[own * step + i] = value[at]

    cdef void unmark(self, const uint32_t* place, Py_ssize_t start, Py_ssize_t size, uint64_t* masks) noexcept nogil:
        cdef const int32_t* column = self.column
        cdef Py_ssize_t at
        for at in range(self.start[start], self.start[start + size]):
            masks[place[column[at]]] = 0
