from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from treecore.codes cimport Codes, Stripe
from treecore.memory cimport Growing, Scratch
from treecore.nodes cimport Nodes
from treecore.team cimport Team


cdef struct Span:
    int64_t start, size


cdef struct Parting:
    # A span to part by a column's codes or, if there is no stripe, by a draw.
    Span span
    Py_ssize_t n_chunks
    Py_ssize_t place     # of a thin column to look up in each row; negative if the stripe has the codes
    Stripe stripe
    int64_t last_left
    const uint8_t* marks
    bint marked
    uint64_t seed
    double fraction


cdef class RowLists:
    cdef Scratch memory
    cdef Codes table
    cdef Team team
    cdef uint32_t* rows
    cdef uint32_t* spare
    cdef const double* weights
    cdef const uint32_t* positions
    cdef Growing by_node
    cdef Py_ssize_t root
    cdef uint8_t* marks
    cdef uint8_t* flags      # by row, and zero between two splits
    cdef int64_t* lefts      # by chunk: the rows that go left before it
    cdef Parting parting
    cdef Nodes nodes         # these three while `add` runs
    cdef const double* values
    cdef double* scores
    cdef int64_t cut(self, Span span) noexcept nogil
    cdef int part(self, Nodes nodes, Py_ssize_t parent) except -1 nogil
    cdef void cut_spans(self, Py_ssize_t parent, Py_ssize_t child) noexcept nogil
    cdef void part_by_flags(self, Py_ssize_t parent, Py_ssize_t child) noexcept nogil

    cdef inline Span* spans(self, Py_ssize_t node) noexcept nogil:
        """A node's two spans: the rows that the tree learns from, and those that only ride along."""
        return <Span*>self.by_node.data + 2 * (node - self.root)
