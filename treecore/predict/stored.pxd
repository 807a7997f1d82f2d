from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from treecore.columns cimport Columns
from treecore.memory cimport Scratch


cdef class StoredCells(Columns):
    cdef Scratch memory
    cdef const int64_t* start
    cdef const int32_t* column
    cdef const double* value
    cdef bint scatter(
        self, const uint32_t* place, Py_ssize_t start, Py_ssize_t size, double* block, Py_ssize_t row_step,
        Py_ssize_t column_step, bint clearing,
    ) noexcept nogil
    cdef void mark(
        self, const uint32_t* place, Py_ssize_t start, Py_ssize_t size, uint64_t* masks, double* values, Py_ssize_t step
    ) noexcept nogil
    cdef void unmark(self, const uint32_t* place, Py_ssize_t start, Py_ssize_t size, uint64_t* masks) noexcept nogil
