from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t

from treecore.memory cimport Scratch
from treecore.review.flat cimport Flat
from treecore.rule cimport SUBSET


cdef struct Extent:
    # The values that one key may still take.
    double low, high    # ordinary values, both ends included; none if low > high
    uint32_t gaps       # bit 0 for NaN, bit k for the k-th missing-value code
    int32_t n_levels    # the first so many of the key's part of `levels`; 1 if it has no levels


cdef struct Change:
    Py_ssize_t key
    Extent before


cdef class Box:
    cdef Scratch scratch
    cdef Flat flat
    cdef const double* below
    cdef const double* above
    cdef const int64_t* level_start
    cdef int32_t* levels    # each column's levels, those still possible first
    cdef int32_t* places    # where each level is in `levels`
    cdef Extent* extents
    cdef Change* trail
    cdef Py_ssize_t n_changes

    cdef void keep_levels(self, Py_ssize_t node, bint left) noexcept nogil

    cdef inline bint narrow(self, Py_ssize_t node, bint left) noexcept nogil:
        """Keep the inputs that take one side of a split, and return whether any remain."""
        cdef Py_ssize_t key = self.flat.key(node)
        cdef Extent* extent = self.extents + key
        self.trail[self.n_changes].key = key
        self.trail[self.n_changes].before = extent[0]
        self.n_changes += 1
        extent.gaps &= self.flat.gaps[node] if left else ~<uint32_t>self.flat.gaps[node]
        if self.flat.kind[node] == SUBSET:
            self.keep_levels(node, left)
        elif left:
            extent.high = min(extent.high, self.below[node])
        elif self.below[node] == INFINITY:
            extent.low, extent.high = INFINITY, -INFINITY
        else:
            extent.low = max(extent.low, self.above[node])
        return extent.gaps != 0 or (extent.low <= extent.high and extent.n_levels > 0)

    cdef inline void undo(self, Py_ssize_t n_changes) noexcept nogil:
        """Return to the box that stood after the first `n_changes` calls of `narrow`."""
        while self.n_changes > n_changes:
            self.n_changes -= 1
            self.extents[self.trail[self.n_changes].key] = self.trail[self.n_changes].before
