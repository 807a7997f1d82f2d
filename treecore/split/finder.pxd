from libc.stdint cimport uint32_t, uint64_t

from treecore.codes cimport NO_SLOT, Codes, Stripe
from treecore.memory cimport Scratch
from treecore.split.criteria cimport Criterion
from treecore.split.members cimport Members, Pair
from treecore.split.scan cimport Buckets, Levels, Search, Split
from treecore.split.stored cimport Stored


cdef enum:
    SPARSE_NODE = 24  # a node with under one row in this many reads the table by row


cdef class Finder:
    cdef Scratch memory
    cdef Codes table
    cdef Members members
    cdef Criterion criterion
    cdef Stored stored        # None unless the table has thin columns
    cdef Search search
    cdef Buckets buckets
    cdef Levels levels
    cdef bint constant        # the last key can split neither the node nor any part of it
    cdef uint32_t* subset     # the levels of the last subset that won
    cdef uint32_t* codes      # by position
    cdef uint64_t* items
    cdef Pair* bins           # by byte code, and all zero between two keys; likewise the next two
    cdef uint32_t* counts
    cdef double* dense
    cdef bint load(self, const uint32_t* rows, const double* weights, Py_ssize_t size) noexcept nogil
    cdef void try_key(self, Py_ssize_t column, const double* keys, int direction, Split* best) noexcept nogil

    cdef inline Stripe stripe(self, Py_ssize_t slot) noexcept nogil:
        if slot >= self.table.n_narrow or self.members.size * SPARSE_NODE >= self.table.n_rows:
            return self.table.stripes[slot]
        return Stripe(self.table.by_row + slot, self.table.n_narrow, False)

    cdef inline bint hopeless(self, Py_ssize_t column) noexcept nogil:
        """Is it a thin column that is known to have too few cells in the node to split it?"""
        cdef Py_ssize_t slot = self.table.slot_of[column]
        if slot < self.table.n_dense:
            return slot == NO_SLOT
        return self.stored.too_few(slot - self.table.n_dense, self.search.min_count)
