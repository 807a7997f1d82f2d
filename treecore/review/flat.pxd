from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

from treecore.memory cimport Scratch
from treecore.rule cimport AGGREGATE, OBLIQUE, Lists, goes_left


cdef class Flat:
    cdef Scratch scratch
    cdef readonly Py_ssize_t n_trees, n_nodes, n_columns, n_sums, n_keys, width, depth
    cdef const int64_t* start
    cdef const int32_t* output
    cdef const uint8_t* kind
    cdef const int32_t* feature
    cdef const int64_t* left
    cdef const double* threshold
    cdef const uint16_t* gaps
    cdef const double* weight
    cdef const double* values
    cdef Lists codes, subsets
    cdef int32_t* most_keys  # by tree: the most distinct keys on one path

    cdef void _measure(self, Py_ssize_t tree, int32_t* uses, int64_t* path) noexcept nogil

    cdef inline Py_ssize_t key(self, Py_ssize_t node) noexcept nogil:
        if self.kind[node] == OBLIQUE:
            return self.n_columns + self.feature[node]
        if self.kind[node] == AGGREGATE:
            return self.n_columns + self.n_sums + self.feature[node]
        return self.feature[node]

    cdef inline bint takes_left(self, Py_ssize_t node, double key) noexcept nogil:
        return goes_left(
            self.kind[node], self.feature[node], self.threshold[node], self.gaps[node], key,
            &self.codes, &self.subsets,
        )

    cdef inline double fraction(self, Py_ssize_t node, Py_ssize_t child) noexcept nogil:
        """The share of a split's training weight that went to one of its children."""
        cdef double both = self.weight[self.left[node]] + self.weight[self.left[node] + 1]
        return self.weight[child] / both if both > 0 else 0.5
