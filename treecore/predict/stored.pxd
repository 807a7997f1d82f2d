from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from treecore.columns cimport Columns
from treecore.memory cimport Scratch


cdef enum:
    MASK_ROWS = 64


cdef class StoredCells(Columns):
    cdef Scratch memory
    cdef const int64_t* start
    cdef const int32_t* column
    cdef const double* value
    cdef bint scatter(
        self, const uint32_t* place, Py_ssize_t start, Py_ssize_t size, double* block, Py_ssize_t row_step,
        Py_ssize_t column_step, bint clearing,
    ) noexcept nogil


cdef struct Masked:
    # Which of up to MASK_ROWS rows store a cell in one column, and where those values start.
    uint64_t rows
    int64_t first


cdef class Masks:
    cdef Scratch memory
    cdef StoredCells cells
    cdef const uint32_t* place
    cdef Masked* columns
    cdef double* values
    cdef uint32_t* live
    cdef Py_ssize_t n_live
    cdef void load(self, Py_ssize_t start, Py_ssize_t size) noexcept nogil
