"""A forest's predictions as barycentres or mixtures of the training rows that share a row's leaves."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from treecore.cpu cimport AVX2, PORTABLE, avx2, lowest_bit, prefetch
from treecore.distributions.pieces cimport Row, cell_means_of
from treecore.memory cimport Scratch

cdef enum:
    ROWS_AHEAD = 4
    FLOATS_PER_LINE = 16


cdef inline void add_row(double* out, const float* row, double factor, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(width):
        out[j] += factor * row[j]


cdef AVX2 add_row_avx2(double* out, const float* row, double factor, Py_ssize_t width) noexcept nogil:
    add_row(out, row, factor, width)


cdef PORTABLE add_row_portable(double* out, const float* row, double factor, Py_ssize_t width) noexcept nogil:
    add_row(out, row, factor, width)


cdef class Neighbours:
    """Over a checked `Members`, for one thread.

    `leaves` is (rows, trees), with -1 for a tree that has no say. Some tree has a say in every row.
    """

    cdef Scratch scratch
    cdef Py_ssize_t n_leaves
    cdef const int64_t* start
    cdef const uint32_t* members
    cdef const double* weights
    cdef double* pending      # by source; zero between rows
    cdef uint64_t* marks      # a bit for each source with something pending
    cdef uint64_t* marked     # a bit for each word of `marks` that is not zero
    cdef Py_ssize_t n_marked
    cdef uint32_t* found
    cdef double* shares

    def __cinit__(self, members):
        cdef Py_ssize_t n_sources = len(members.weights)
        self.scratch, self.n_leaves = Scratch(), len(members)
        self.start = <const int64_t*>self.scratch.hold(members.start, np.int64)
        self.members = <const uint32_t*>self.scratch.hold(members.sources, np.uint32)
        self.weights = <const double*>self.scratch.hold(members.weights, np.float64)
        self.n_marked = n_sources // 4096 + 1
        self.pending = <double*>self.scratch.zeros(n_sources, sizeof(double))
        self.marks = <uint64_t*>self.scratch.zeros(64 * self.n_marked, sizeof(uint64_t))
        self.marked = <uint64_t*>self.scratch.zeros(self.n_marked, sizeof(uint64_t))
        self.found = <uint32_t*>self.scratch.zeros(n_sources, sizeof(uint32_t))
        self.shares = <double*>self.scratch.zeros(n_sources, sizeof(double))

    cdef inline void spread(self, Py_ssize_t leaf) noexcept nogil:
        """Share one vote among the members of a leaf."""
        cdef Py_ssize_t at, first = self.start[leaf], last = self.start[leaf + 1]
        cdef double total = 0
        cdef uint32_t source
        for at in range(first, last):
            total += self.weights[self.members[at]]
        for at in range(first, last):
            source = self.members[at]
            self.pending[source] += self.weights[source] / total
            self.marks[source >> 6] |= 1ULL << (source & 63)
            self.marked[source >> 12] |= 1ULL << ((source >> 6) & 63)

    cdef Py_ssize_t gather(self, const int32_t* leaves, Py_ssize_t n_trees) noexcept nogil:
        """Write the row's sources, ascending, to `found` and their votes to `shares`. Return how many."""
        cdef Py_ssize_t tree, group, word, source, size = 0
        cdef uint64_t words, bits
        for tree in range(n_trees):
            prefetch(self.members + self.start[max(leaves[tree], 0)])
        for tree in range(n_trees):
            if leaves[tree] >= 0:
                self.spread(leaves[tree])
        for group in range(self.n_marked):
            words, self.marked[group] = self.marked[group], 0
            while words:
                word = 64 * group + lowest_bit(words)
                words &= words - 1
                bits, self.marks[word] = self.marks[word], 0
                while bits:
                    source = 64 * word + lowest_bit(bits)
                    bits &= bits - 1
                    self.found[size], self.shares[size] = source, self.pending[source]
                    self.pending[source] = 0
                    size += 1
        return size

    def leaf_means(self, const double[::1] values):
        """Each leaf's weighted mean of its sources' `values`."""
        result = np.empty(self.n_leaves)
        cdef double[::1] out = result
        cdef Py_ssize_t leaf, at
        cdef double first, total, excess
        with nogil:
            for leaf in range(self.n_leaves):
                first, total, excess = values[self.members[self.start[leaf]]], 0, 0
                for at in range(self.start[leaf], self.start[leaf + 1]):
                    total += self.weights[self.members[at]]
                    excess += self.weights[self.members[at]] * (values[self.members[at]] - first)
                out[leaf] = first + excess / total
        return result

    def barycentres(
        self, const int32_t[:, ::1] leaves, const double[::1] low, const double[::1] scale,
        const float[:, ::1] shape, double[:, ::1] out,
    ):
        """Write the weighted mean of `low + scale * shape` over each row's sources to a zeroed `out`."""
        cdef Py_ssize_t i, j, k, size, source, ahead, width = shape.shape[1]
        cdef double total, base, shift
        cdef bint wide = avx2()
        with nogil:
            for i in range(leaves.shape[0]):
                size = self.gather(&leaves[i, 0], leaves.shape[1])
                total, shift, base = 0, 0, low[self.found[0]]
                for k in range(size):
                    source, ahead = self.found[k], self.found[min(k + ROWS_AHEAD, size - 1)]
                    for j in range((width - 1) // FLOATS_PER_LINE + 1):
                        prefetch(&shape[ahead, j * FLOATS_PER_LINE])
                    total += self.shares[k]
                    shift += self.shares[k] * (low[source] - base)
                    if wide:
                        add_row_avx2(&out[i, 0], &shape[source, 0], self.shares[k] * scale[source], width)
                    else:
                        add_row_portable(&out[i, 0], &shape[source, 0], self.shares[k] * scale[source], width)
                for j in range(width):
                    out[i, j] = base + (shift + out[i, j]) / total

    def mixtures(
        self, const int32_t[:, ::1] leaves, const double[::1] values, const double[::1] ends,
        int64_t[:, ::1] index, double[::1] out_levels, double[::1] out_values,
    ):
        """Write each row's mixture of the sources' ascending `values` where `index` says, and its size there.

        A mixture of more values than `ends` is cut down to its means between those levels.
        """
        cdef double* atoms = <double*>self.scratch.zeros(values.shape[0], sizeof(double))
        cdef Py_ssize_t i, size, cells = ends.shape[0]
        cdef Row row
        with nogil:
            for i in range(leaves.shape[0]):
                size = self.cumulate(self.gather(&leaves[i, 0], leaves.shape[1]), &values[0], atoms)
                row = Row(size, self.shares, atoms, atoms)
                index[i, 2] = size = min(size, cells)
                if size < row.size:
                    memcpy(&out_levels[index[i, 0]], &ends[0], size * sizeof(double))
                    cell_means_of(&row, &ends[0], cells, &out_values[index[i, 1]])
                else:
                    memcpy(&out_levels[index[i, 0]], row.level, size * sizeof(double))
                    memcpy(&out_values[index[i, 1]], atoms, size * sizeof(double))

    def count_members(self, const int32_t[:, ::1] leaves, Py_ssize_t most):
        """How many members each row's leaves have in all, up to `most`."""
        result = np.zeros(leaves.shape[0], np.int64)
        cdef int64_t[::1] counts = result
        cdef Py_ssize_t i, tree, leaf
        with nogil:
            for i in range(leaves.shape[0]):
                for tree in range(leaves.shape[1]):
                    leaf = leaves[i, tree]
                    if leaf >= 0:
                        counts[i] = min(counts[i] + self.start[leaf + 1] - self.start[leaf], most)
                    if counts[i] == most:
                        break
        return result

    cdef Py_ssize_t cumulate(self, Py_ssize_t size, const double* values, double* atoms) noexcept nogil:
        """Write the distinct values found to `atoms`, and their levels over `shares`. Return how many."""
        cdef Py_ssize_t k, last = 0
        cdef double total = 0
        atoms[0] = values[self.found[0]]
        for k in range(size):
            total += self.shares[k]
            last += values[self.found[k]] != atoms[last]
            atoms[last], self.shares[last] = values[self.found[k]], total
        for k in range(last + 1):
            self.shares[k] /= total
        return last + 1
