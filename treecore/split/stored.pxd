from libc.stdint cimport int64_t, uint32_t, uint64_t

from treecore.memory cimport Scratch
from treecore.thin cimport ThinCodes


cdef enum:
    UNREAD, BY_COLUMN, BY_ROW


cdef class Stored:
    cdef Scratch memory
    cdef ThinCodes thin
    cdef Py_ssize_t n_rows, most_by_row
    cdef const uint32_t* rows
    cdef Py_ssize_t size
    cdef int way
    # BY_COLUMN: a row is in the node if its stamp less `base` is a position, and then it is the row's.
    cdef uint32_t* stamps
    cdef int64_t base, next_base
    # BY_ROW: the node's cells, a run for each place in `live`. `count` is 0 for every other place.
    cdef uint64_t* cells
    cdef uint32_t* live
    cdef Py_ssize_t n_live
    cdef uint32_t* count
    cdef int64_t* end
    cdef void stamp(self) noexcept nogil
    cdef void transpose(self) noexcept nogil
    cdef Py_ssize_t read(self, Py_ssize_t place, uint64_t* items) noexcept nogil

    cdef inline void load(self, const uint32_t* rows, Py_ssize_t size) noexcept nogil:
        self.rows, self.size, self.way = rows, size, UNREAD

    cdef inline bint too_few(self, Py_ssize_t place, double fewest) noexcept nogil:
        """Is it known, without reading the column, that the node has under `fewest` of its cells?"""
        return self.way == BY_ROW and self.count[place] < fewest
