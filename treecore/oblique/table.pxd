from libc.stdint cimport int32_t, int64_t, uint32_t

from treecore.memory cimport Scratch
from treecore.oblique.block cimport Block


cdef class Table:
    cdef Scratch scratch
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef const double* values
    cdef const int64_t* row_start   # NULL unless sparse
    cdef const int32_t* column      # of each value, when sparse
    cdef const double* absent       # by column: the value of a cell that sparse rows leave out

    cdef Py_ssize_t drop_unstored(
        self, const uint32_t* rows, Py_ssize_t n_rows, int32_t* columns, Py_ssize_t n_columns, int32_t* place
    ) noexcept nogil
    cdef void gather(
        self, const uint32_t* rows, const int32_t* columns, Py_ssize_t n_columns, Block* block, int32_t* place
    ) noexcept nogil
