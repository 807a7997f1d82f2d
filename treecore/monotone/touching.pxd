from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from treecore.memory cimport Growing, Scratch
from treecore.nodes cimport Node
from treecore.rule cimport Lists


cdef struct Extent:
    # What a node keeps of one column. Numbers are ranked as integers, so that each has a next one.
    int64_t low         # closed at both ends; empty if low > high
    int64_t high
    int32_t levels      # where its bit set of levels starts, or -1 for all levels
    uint32_t gaps


cdef struct Part:
    # A node of a tree in preorder, the side that must be lower first: its first child is the next part.
    Extent extent       # in the column that its parent splits
    const Node* node
    int32_t parent
    int32_t second      # the other child; 0 for a leaf
    int32_t column      # that it splits; derived keys are numbered after the real columns
    int32_t outer       # the nearest part above whose extent is in the same column, or else the root
    int32_t leaf        # the number of leaves before it


cdef class Touching:
    cdef Scratch scratch
    cdef Growing pairs, level_sets, holder_room, key_room, queue_room
    cdef Py_ssize_t n_columns
    cdef const int32_t* n_codes
    cdef const int32_t* n_levels
    cdef Part* parts
    cdef int32_t* holder
    cdef int32_t* queue
    cdef bint hollow    # does some part keep nothing of a column but gaps?

    cdef int find(self, Part* parts, Py_ssize_t size, Lists subsets) except -1 nogil
    cdef int _number_columns(self, Py_ssize_t size) except -1 nogil
    cdef void _enter(self, int32_t part) noexcept nogil
    cdef int _narrow(self, int32_t part, const Lists* subsets) except -1 nogil
    cdef int _narrow_levels(
        self, Extent* extent, const Node* split, bint left, const Lists* subsets
    ) except -1 nogil
    cdef int _look_across(self, int32_t leaf, int32_t split, Py_ssize_t size) except -1 nogil
    cdef int _pair_with(self, int32_t leaf, int32_t top, Py_ssize_t most) except -1 nogil
    cdef bint _share_level(self, const Extent* a, const Extent* b, int32_t column) noexcept nogil
