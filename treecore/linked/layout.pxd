from libc.stdint cimport int8_t, int16_t, uint8_t

from treecore.linked.rules cimport Condition, Rule
from treecore.memory cimport Scratch
from treecore.rule cimport Lists


cdef enum:
    ORDERED, CATEGORY, AGE


cdef class Layout:
    cdef Scratch scratch
    cdef Py_ssize_t n_tables, n_columns
    cdef const int16_t* parent  # by table
    cdef const int16_t* depth  # by table: 0 for a child of the main table
    cdef const int16_t* owner  # by column: its table
    cdef const uint8_t* kind  # by column
    cdef const int8_t* direction  # by column
    cdef Lists cuts  # by column

    cdef inline int n_cuts(self, int column) noexcept nogil:
        return self.cuts.start[column + 1] - self.cuts.start[column]

    cdef bint direct(self, Rule* rule) noexcept nogil
    cdef str _fault(self, const Rule* rule, const uint8_t[::1] n_gaps)
    cdef bint _in_range(self, const Condition* test, int n_gaps) noexcept
