from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from treecore.memory cimport Growing
from treecore.rule cimport Lists


cdef struct Node:
    # A node while its tree is being built. The rule (kind, feature, threshold, gaps) reads as in the flat
    # model. A node is a leaf while `child` is 0, whatever split it holds ready.
    double threshold
    double gain
    double weight       # of its rows; for gradients, the sum of their hessians
    double total        # the weighted sum of their responses
    uint64_t seed
    int64_t start       # its rows are a run of the grower's row list, from here
    int64_t count
    int32_t child       # the left child, after its parent; the right child is next
    int32_t parent      # -1 for a root
    int32_t feature
    int32_t depth
    uint32_t code       # the last bin that goes left
    uint16_t gaps
    uint8_t kind
    int8_t direction    # +1 if the right side must not be below the left, -1 for the reverse, else 0


cdef class Nodes:
    cdef Growing table, subset_start, subset_items

    cdef inline Node* at(self, Py_ssize_t node) noexcept nogil:
        return <Node*>self.table.data + node

    cdef inline Lists subsets(self) noexcept nogil:
        return Lists(<const int64_t*>self.subset_start.data, <const double*>self.subset_items.data)

    cdef Py_ssize_t add_root(self, uint64_t seed) except -1 nogil
    cdef Py_ssize_t add_children(self, Py_ssize_t parent) except -1 nogil
    cdef Py_ssize_t add_subset(self, const uint32_t* levels, Py_ssize_t size) except -1 nogil
