"""Prediction for small trees: bin a block of rows once, then test each node against all of it by byte.

Leaves are numbered from left to right, and each row holds the lowest leaf that it can still reach. A node
moves the rows that hold its first leaf and go right on to the first leaf of its right side.
"""

import numpy as np

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

from treecore.bins cimport BIN_BLOCK, Axis, Bins, hold_lists, narrow
from treecore.columns cimport Columns
from treecore.cpu cimport AVX2, PORTABLE, avx2
from treecore.memory cimport Scratch, address
from treecore.predict.stored cimport StoredCells
from treecore.rule cimport LEAF, Lists


cdef extern from "platform.h" nogil:
    void members_avx2 "tc_members_avx2"(const uint8_t*, const uint8_t*, int, int8_t*)


cdef struct Test:
    # A row goes right if its code plus `shift`, as a signed byte, is above `limit`; or, where that cannot
    # say it, if its code is in the set `right`. A `wide` category's codes are uint32, and fill four planes.
    int32_t plane
    uint8_t first_leaf, jump, shift, wide
    int8_t limit
    const uint8_t* right


cdef struct Plan:
    Py_ssize_t n_trees, width
    const int64_t* first_test    # by tree; a tree has one leaf more than it has tests
    const int32_t* output
    const Test* tests
    const double* values         # by tree, then output, then leaf
    const int32_t* positions     # by tree, then leaf: its place among the tree's nodes


cdef inline int8_t member(const uint8_t* bits, uint32_t code) noexcept nogil:
    return -((bits[code >> 3] >> (code & 7)) & 1)


cdef inline void remove(uint8_t* bits, uint32_t code) noexcept nogil:
    bits[code >> 3] &= ~(1 << (code & 7))


cdef inline bint is_wide(const Axis* axis) noexcept nogil:
    return axis.n_values + axis.n_gaps > 256


cdef inline Py_ssize_t set_bytes(const Axis* axis) noexcept nogil:
    return max(32, (axis.n_values + axis.n_gaps + 7) >> 3)


cdef inline void find_leaves(
    const Test* test, const Test* end, const uint8_t* planes, uint8_t* leaf, bint shuffles
) noexcept nogil:
    cdef int8_t right[BIN_BLOCK]
    cdef const uint8_t* codes
    cdef Test own
    cdef Py_ssize_t i
    for i in range(BIN_BLOCK):
        leaf[i] = 0
    while test < end:
        own = test[0]
        test += 1
        codes = planes + own.plane * <Py_ssize_t>BIN_BLOCK
        if own.right == NULL:
            for i in range(BIN_BLOCK):
                leaf[i] += own.jump if (leaf[i] == own.first_leaf) & (
                    <int8_t>(codes[i] + own.shift) > own.limit
                ) else 0
            continue
        if own.wide:
            for i in range(BIN_BLOCK):
                right[i] = member(own.right, (<const uint32_t*>codes)[i])
        elif shuffles:
            members_avx2(own.right, codes, BIN_BLOCK, right)
        else:
            for i in range(BIN_BLOCK):
                right[i] = member(own.right, codes[i])
        for i in range(BIN_BLOCK):
            leaf[i] += <uint8_t>(own.jump & right[i]) if leaf[i] == own.first_leaf else 0


cdef inline void run_trees(
    const Plan* plan, const uint8_t* planes, double* scores, int32_t* leaves, Py_ssize_t size, bint shuffles
) noexcept nogil:
    """Write a block's `leaves`, (size, trees); or, if that is NULL, add to its `scores`, (outputs, BIN_BLOCK)."""
    cdef uint8_t leaf[BIN_BLOCK]
    cdef const double* values = plan.values
    cdef double* score
    cdef Py_ssize_t tree, k, i, first, last, n_trees = plan.n_trees
    for tree in range(n_trees):
        first, last = plan.first_test[tree], plan.first_test[tree + 1]
        find_leaves(plan.tests + first, plan.tests + last, planes, leaf, shuffles)
        if leaves != NULL:
            for i in range(size):
                leaves[i * n_trees + tree] = plan.positions[first + tree + leaf[i]]
            continue
        for k in range(plan.width):
            score = scores + (plan.output[tree] + k) * BIN_BLOCK
            for i in range(0, BIN_BLOCK, 4):
                score[i], score[i + 1], score[i + 2], score[i + 3] = (
                    score[i] + values[leaf[i]], score[i + 1] + values[leaf[i + 1]],
                    score[i + 2] + values[leaf[i + 2]], score[i + 3] + values[leaf[i + 3]],
                )
            values += last - first + 1


cdef AVX2 run_trees_avx2(
    const Plan* plan, const uint8_t* planes, double* scores, int32_t* leaves, Py_ssize_t size
) noexcept nogil:
    run_trees(plan, planes, scores, leaves, size, True)


cdef PORTABLE run_trees_portable(
    const Plan* plan, const uint8_t* planes, double* scores, int32_t* leaves, Py_ssize_t size
) noexcept nogil:
    run_trees(plan, planes, scores, leaves, size, False)


cdef void set_test(
    Test* test, const Axis* axis, Py_ssize_t last_bin, uint16_t gaps, const Lists* subsets, uint8_t* room
) noexcept nogil:
    """For an unordered axis, `last_bin` numbers the set of levels that go left."""
    cdef uint32_t every_gap = (1 << axis.n_gaps) - 1, turn, code
    cdef Py_ssize_t i
    gaps &= every_gap
    if not axis.unordered and (gaps == 0 or gaps == every_gap):
        turn = 256 - axis.n_values if gaps else 0  # wraps the gaps round to below every bin
        test.shift, test.limit = <uint8_t>(turn + 128), <int8_t>(last_bin + turn - 128)
        return
    test.right, test.wide = room, is_wide(axis)
    memset(room, 255, set_bytes(axis))
    for code in range(0 if axis.unordered else last_bin + 1):
        remove(room, code)
    for code in range(axis.n_gaps):
        if gaps >> code & 1:
            remove(room, axis.n_values + code)
    if axis.unordered:
        for i in range(subsets.start[last_bin], subsets.start[last_bin + 1]):
            if 0 <= subsets.items[i] < axis.n_values:
                remove(room, <uint32_t>subsets.items[i])


cdef class BlockPredictor:
    """For trees of at most 256 leaves whose splits all lie on axes of `bins`. Threads may share it.

    An ordered axis has at most 256 codes. Per node, `axis_of` gives the axis, and `bin_of` the last bin that goes
    left or the number of the subset.
    """

    cdef Scratch memory
    cdef Bins bins
    cdef Plan plan
    cdef uint32_t* place   # by column: one more than its last axis, or 0
    cdef int32_t* plane    # by axis: its first

    def __init__(self, trees, n_columns, Bins bins, const int64_t[::1] axis_of, const int64_t[::1] bin_of):
        cdef const int64_t[::1] start = trees.start
        cdef const uint8_t[::1] kind = trees.kind
        cdef const int32_t[::1] child = trees.child, feature = trees.feature
        cdef const uint16_t[::1] gaps = trees.gaps
        cdef const double[:, :] leaf_values = trees.values
        cdef Py_ssize_t n_leaves = trees.n_leaves, width = leaf_values.shape[1], tree, root, node, left, k
        cdef Py_ssize_t n_tests = 0, room = 0
        cdef const Axis* axis
        cdef int leaves[512]
        cdef int first[512]
        self.memory, self.bins = Scratch(), bins
        self.place = <uint32_t*>self.memory.zeros(n_columns, sizeof(uint32_t))
        self.plane = <int32_t*>self.memory.zeros(bins.size + 1, sizeof(int32_t))
        for k in range(bins.size):
            self.place[bins.axes[k].column] = k + 1
            self.plane[k + 1] = self.plane[k] + (4 if is_wide(&bins.axes[k]) else 1)
        for node in range(kind.shape[0]):
            room += 0 if kind[node] == LEAF else set_bytes(&bins.axes[axis_of[node]])
        cdef Lists subsets = hold_lists(self.memory, trees.subsets)
        cdef int64_t* first_test = <int64_t*>self.memory.zeros(len(start), sizeof(int64_t))
        cdef Test* tests = <Test*>self.memory.zeros(len(kind) - n_leaves, sizeof(Test))
        cdef uint8_t* sets = <uint8_t*>self.memory.zeros(room, 1)
        cdef double* values = <double*>self.memory.zeros(n_leaves * width, sizeof(double))
        cdef int32_t* positions = <int32_t*>self.memory.zeros(n_leaves, sizeof(int32_t))
        cdef const int32_t* output = <const int32_t*>self.memory.hold(trees.output, np.int32)
        cdef Test* test
        self.plan = Plan(len(trees), width, first_test, output, tests, values, positions)
        for tree in range(self.plan.n_trees):
            root, first[0] = start[tree], 0
            for node in reversed(range(start[tree + 1] - root)):
                left = child[root + node]
                leaves[node] = 1 if kind[root + node] == LEAF else leaves[left] + leaves[left + 1]
            for node in range(start[tree + 1] - root):
                if kind[root + node] == LEAF:
                    positions[first_test[tree] + tree + first[node]] = node
                    for k in range(width):
                        values[k * leaves[0] + first[node]] = leaf_values[feature[root + node], k]
                    continue
                left = child[root + node]
                first[left], first[left + 1] = first[node], first[node] + leaves[left]
                test, axis = &tests[n_tests], &bins.axes[axis_of[root + node]]
                test.plane, test.first_leaf, test.jump = self.plane[axis_of[root + node]], first[node], leaves[left]
                set_test(test, axis, bin_of[root + node], gaps[root + node], &subsets, sets)
                sets += set_bytes(axis) if test.right != NULL else 0
                n_tests += 1
            values += leaves[0] * width
            first_test[tree + 1] = n_tests

    cdef inline void put(self, Py_ssize_t axis, const uint32_t* codes, Py_ssize_t size, uint8_t* planes) noexcept nogil:
        planes += self.plane[axis] * <Py_ssize_t>BIN_BLOCK
        if is_wide(&self.bins.axes[axis]):
            memcpy(planes, codes, size * sizeof(uint32_t))
        else:
            narrow(codes, size, planes)

    cdef void encode(self, Columns columns, Py_ssize_t start, Py_ssize_t size, uint8_t* planes) noexcept nogil:
        cdef uint32_t codes[BIN_BLOCK]
        cdef Py_ssize_t axis
        for axis in range(self.bins.size):
            columns.fetch(start + size, size, axis, self.bins.size)
            self.bins.encode(columns, axis, start, size, codes)
            self.put(axis, codes, size, planes)

    cdef void encode_stored(
        self, StoredCells cells, Py_ssize_t start, Py_ssize_t size, double* values, uint8_t* planes
    ) noexcept nogil:
        """`values` is (axes, BIN_BLOCK), and zero before and after."""
        cdef uint32_t codes[BIN_BLOCK]
        cdef const Axis* own
        cdef Py_ssize_t axis
        cells.scatter(self.place, start, size, values, 1, BIN_BLOCK, False)
        for axis in range(self.bins.size):
            own = &self.bins.axes[axis]
            self.bins.code(own, values + (self.place[own.column] - 1) * BIN_BLOCK, size, codes)
            self.put(axis, codes, size, planes)
        memset(values, 0, self.bins.size * BIN_BLOCK * sizeof(double))

    def run(self, Columns columns, Py_ssize_t start, Py_ssize_t stop, out):
        """Route rows `start:stop` through every tree. `out` is as for `Walker.run`."""
        cdef bint adding = out.itemsize == 8
        cdef double* target = <double*>address(out)
        cdef int32_t* leaves = NULL if adding else <int32_t*>target + start * self.plan.n_trees
        cdef Py_ssize_t outputs = out.shape[1] if adding else 0, size, i, k
        cdef Scratch memory = Scratch()
        cdef uint8_t* planes = <uint8_t*>memory.zeros(self.plane[self.bins.size], BIN_BLOCK)
        cdef double* scores = <double*>memory.zeros(outputs * BIN_BLOCK, sizeof(double))
        cdef StoredCells cells = columns if isinstance(columns, StoredCells) else None
        cdef double* values = NULL if cells is None else <double*>memory.zeros(self.bins.size, 8 * BIN_BLOCK)
        with nogil:
            while start < stop:
                size = min(<Py_ssize_t>BIN_BLOCK, stop - start)
                if cells is None:
                    self.encode(columns, start, size, planes)
                else:
                    self.encode_stored(cells, start, size, values, planes)
                for k in range(outputs):
                    for i in range(size):
                        scores[k * BIN_BLOCK + i] = target[(start + i) * outputs + k]
                if avx2():
                    run_trees_avx2(&self.plan, planes, scores, leaves, size)
                else:
                    run_trees_portable(&self.plan, planes, scores, leaves, size)
                for k in range(outputs):
                    for i in range(size):
                        target[(start + i) * outputs + k] = scores[k * BIN_BLOCK + i]
                if not adding:
                    leaves += size * self.plan.n_trees
                start += size
