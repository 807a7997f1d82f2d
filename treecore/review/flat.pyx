"""Flat trees as the review kernels read them."""

import numpy as np

from treecore.rule cimport LEAF


cdef class Flat:
    """A view of `Trees`, given each column's missing-value codes. Threads may share it.

    Whatever a split tests is a key. The columns are numbered first, then the sums, then the aggregates.
    """

    def __cinit__(self, trees, codes):
        self.scratch = Scratch()
        self.n_trees, self.n_nodes, self.width = len(trees), len(trees.kind), trees.values.shape[1]
        self.n_columns, self.n_sums = len(codes), len(trees.sums)
        self.n_keys = len(codes) + len(trees.sums) + len(trees.aggregates or ())
        self.start = <const int64_t*>self.scratch.hold(trees.start, "i8")
        self.output = <const int32_t*>self.scratch.hold(trees.output, "i4")
        self.kind = <const uint8_t*>self.scratch.hold(trees.kind, "u1")
        self.feature = <const int32_t*>self.scratch.hold(trees.feature, "i4")
        self.left = <const int64_t*>self.scratch.hold(trees.left(), "i8")
        self.threshold = <const double*>self.scratch.hold(trees.threshold, "f8")
        self.gaps = <const uint16_t*>self.scratch.hold(trees.gaps, "u2")
        self.weight = <const double*>self.scratch.hold(trees.weight, "f8")
        self.values = <const double*>self.scratch.hold(trees.values, "f8")
        self.codes.start = <const int64_t*>self.scratch.hold(codes.start, "i8")
        self.codes.items = <const double*>self.scratch.hold(codes.items, "f8")
        self.subsets.start = <const int64_t*>self.scratch.hold(trees.subsets.start, "i8")
        self.subsets.items = <const double*>self.scratch.hold(trees.subsets.items, "f8")
        self.most_keys = <int32_t*>self.scratch.zeros(self.n_trees, sizeof(int32_t))

        cdef Scratch brief = Scratch()
        cdef int32_t* uses = <int32_t*>brief.zeros(self.n_keys, sizeof(int32_t))
        cdef int64_t* path = <int64_t*>brief.zeros(self.n_nodes + 1, sizeof(int64_t))
        cdef Py_ssize_t tree
        for tree in range(self.n_trees):
            self._measure(tree, uses, path)

    cdef void _measure(self, Py_ssize_t tree, int32_t* uses, int64_t* path) noexcept nogil:
        """Raise `depth` and set `most_keys` for one tree. `uses` counts each key along the path."""
        cdef Py_ssize_t level = 0, distinct = 0
        path[0] = self.start[tree]
        while True:
            while self.kind[path[level]] != LEAF:
                distinct += uses[self.key(path[level])] == 0
                uses[self.key(path[level])] += 1
                path[level + 1] = self.left[path[level]]
                level += 1
            self.depth = max(self.depth, level)
            self.most_keys[tree] = max(self.most_keys[tree], distinct)
            while level > 0 and path[level] != self.left[path[level - 1]]:
                level -= 1
                uses[self.key(path[level])] -= 1
                distinct -= uses[self.key(path[level])] == 0
            if level == 0:
                return
            path[level] += 1

    def reach(self):
        """For each node, the share of its tree's training weight that reached it."""
        reach = np.ones(self.n_nodes)
        cdef double[::1] share = reach
        cdef Py_ssize_t node, child
        for node in range(self.n_nodes):
            if self.kind[node] != LEAF:
                for child in range(self.left[node], self.left[node] + 2):
                    share[child] = share[node] * self.fraction(node, child)
        return reach

    def sends_left(self, const int64_t[::1] nodes, const double[::1] keys):
        """A (nodes, keys) table of whether each split sends each value of its key left."""
        table = np.empty((len(nodes), len(keys)), np.uint8)
        cdef uint8_t[:, ::1] left = table
        cdef Py_ssize_t i, j
        for i in range(len(nodes)):
            for j in range(len(keys)):
                left[i, j] = self.takes_left(nodes[i], keys[j])
        return table.view(bool)
