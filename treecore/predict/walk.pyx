"""Prediction for trees of any size and kind: many rows, or many trees, step down at once."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free

from treecore.bins cimport hold_lists
from treecore.columns cimport Columns, cell
from treecore.cpu cimport rarely
from treecore.keys cimport Keys
from treecore.memory cimport Scratch, address
from treecore.rule cimport LEAF, OBLIQUE, SUBSET, THRESHOLD, Lists, goes_left

cdef enum:
    LANES = 256            # walks in flight at once: their cache misses overlap
    BLOCK_CELLS = 1 << 19  # of the rows' values, copied side by side
    STRIDE = 4             # steps between two sweeps for walks that have ended
    # Flags in the low bits of Step.cell.
    NAN_RIGHT = 1
    SMALL_SET = 2
    GENERAL = 4
    FLAG_BITS = 3


cdef union Test:
    double threshold
    uint64_t levels


cdef struct Step:
    # A leaf steps to itself. GENERAL nodes go through the routing rule.
    Test test
    uint32_t cell    # the column's place in a block row, then the flags
    uint32_t child


cdef struct Pass:
    const double* block
    uint32_t first_row
    bint plain              # every step is a comparison, and the block has no NaN
    uint32_t node[LANES]
    uint32_t row[LANES]     # where its row starts in the block
    uint32_t slot[LANES]
    uint32_t leaf[LANES]    # by slot


cdef inline void advance_plainly(const Step* steps, Pass* walks, Py_ssize_t active) noexcept nogil:
    cdef const double* block = walks.block
    cdef const Step* step
    cdef Py_ssize_t i
    for i in range(active):
        step = steps + walks.node[i]
        walks.node[i] = step.child + (block[walks.row[i] + (step.cell >> FLAG_BITS)] > step.test.threshold)


cdef class StoredCells(Columns):
    """A canonical SciPy CSR array. It has no columns to read, so it serves only the walk of plain splits."""

    cdef Scratch memory
    cdef const int64_t* start
    cdef const int32_t* column
    cdef const double* value

    @staticmethod
    def of(table):
        cdef StoredCells self = StoredCells([], table.shape[0])
        self.memory = Scratch()
        self.start = <const int64_t*>self.memory.hold(table.indptr, np.int64)
        self.column = <const int32_t*>self.memory.hold(table.indices, np.int32)
        self.value = <const double*>self.memory.hold(table.data, np.float64)
        return self


cdef class Walker:
    """Routes rows through a checked `Trees`. Threads may share it."""

    cdef Scratch memory
    cdef Step* steps
    cdef Py_ssize_t n_trees, n_used, width, row_length
    cdef bint plain
    cdef const int64_t* used
    cdef const uint32_t* place   # by column: one more than its place in a block row, or 0
    cdef const int64_t* start
    cdef const int32_t* output
    cdef const uint8_t* kind
    cdef const int32_t* feature
    cdef const double* threshold
    cdef const uint16_t* gaps
    cdef const double* values
    cdef const int64_t* n_levels
    cdef Lists codes, subsets

    def __init__(self, trees, codes, n_levels):
        if len(trees.kind) >= 2**32:
            raise MemoryError("the model has more than 2**32 nodes")
        self.memory = memory = Scratch()
        self.n_trees, self.width = len(trees), trees.values.shape[1]
        self.start = <const int64_t*>self.memory.hold(trees.start, np.int64)
        self.output = <const int32_t*>self.memory.hold(trees.output, np.int32)
        self.kind = <const uint8_t*>self.memory.hold(trees.kind, np.uint8)
        self.feature = <const int32_t*>self.memory.hold(trees.feature, np.int32)
        self.threshold = <const double*>self.memory.hold(trees.threshold, np.float64)
        self.gaps = <const uint16_t*>self.memory.hold(trees.gaps, np.uint16)
        self.values = <const double*>self.memory.hold(trees.values, np.float64)
        self.codes, self.subsets = hold_lists(memory, codes), hold_lists(memory, trees.subsets)
        self.n_levels = <const int64_t*>self.memory.hold(n_levels, np.int64)
        self.steps = <Step*>self.memory.zeros(len(trees.kind), sizeof(Step))
        cdef const int32_t* child = <const int32_t*>self.memory.hold(trees.child, np.int32)
        cdef int64_t* used = <int64_t*>self.memory.zeros(len(codes), sizeof(int64_t))
        cdef uint32_t* place = <uint32_t*>self.memory.zeros(len(codes), sizeof(uint32_t))
        cdef Py_ssize_t tree, node, column
        cdef Step* step
        self.used, self.place, self.plain = used, place, True
        with nogil:
            for tree in range(self.n_trees):
                for node in range(self.start[tree], self.start[tree + 1]):
                    step = &self.steps[node]
                    if self.kind[node] == LEAF:
                        step.test.threshold, step.child = INFINITY, node
                        continue
                    step.child = self.start[tree] + child[node]
                    step.cell = self.flags(node, &step.test)
                    self.plain &= step.cell <= NAN_RIGHT
                    if self.kind[node] <= SUBSET:
                        column = self.feature[node]
                        if place[column] == 0:
                            used[self.n_used] = column
                            self.n_used += 1
                            place[column] = self.n_used
                        step.cell |= (place[column] - 1) << FLAG_BITS
        self.row_length = max(self.n_used, 1)

    cdef uint32_t flags(self, Py_ssize_t node, Test* test) noexcept nogil:
        cdef uint32_t nan_side = 0 if self.gaps[node] & 1 else NAN_RIGHT
        cdef Py_ssize_t i, column = self.feature[node], subset
        if self.kind[node] == THRESHOLD and self.codes.start[column] == self.codes.start[column + 1]:
            test.threshold = self.threshold[node]
            return nan_side
        if self.kind[node] != SUBSET or self.n_levels[column] == 0:
            return GENERAL
        subset = <Py_ssize_t>self.threshold[node]
        test.levels = 0 if nan_side else 1ULL << 63
        for i in range(self.subsets.start[subset], self.subsets.start[subset + 1]):
            if not 0 <= self.subsets.items[i] < 62:
                return GENERAL
            test.levels |= 1ULL << <int>self.subsets.items[i]
        return SMALL_SET

    cdef bint goes_right(self, uint32_t node, double key, uint32_t row, Keys sums, Keys aggregates) noexcept nogil:
        if self.kind[node] == OBLIQUE:
            sums.fill(self.feature[node], &row, 1, &key)
        elif self.kind[node] > OBLIQUE:
            aggregates.fill(self.feature[node], &row, 1, &key)
        return not goes_left(
            self.kind[node], self.feature[node], self.threshold[node], self.gaps[node], key,
            &self.codes, &self.subsets,
        )

    cdef inline void advance(self, Pass* walks, Py_ssize_t active, Keys sums, Keys aggregates) noexcept nogil:
        cdef const Step* steps = self.steps
        cdef const double* block = walks.block
        cdef const Step* step
        cdef uint32_t right, level
        cdef Py_ssize_t i
        cdef double key
        for i in range(active):
            step = steps + walks.node[i]
            key = block[walks.row[i] + (step.cell >> FLAG_BITS)]
            if not rarely(step.cell & (SMALL_SET | GENERAL)):
                right = (key > step.test.threshold) | ((key != key) & step.cell)
            elif step.cell & SMALL_SET:  # bit 62 stands for all higher levels, and bit 63 for NaN
                level = <uint32_t><int>(key if key < 62 else 62) + (key != key)
                right = ~(step.test.levels >> (level & 63)) & 1
            else:
                right = self.goes_right(
                    walks.node[i], key, walks.first_row + walks.row[i] // self.row_length, sums, aggregates
                )
            walks.node[i] = step.child + right

    cdef void descend(self, Pass* walks, Py_ssize_t active, Keys sums, Keys aggregates) noexcept nogil:
        """Take every lane to its leaf."""
        cdef const Step* steps = self.steps
        cdef Py_ssize_t i, kept, _
        cdef uint32_t node
        while active:
            for _ in range(STRIDE):
                if walks.plain:
                    advance_plainly(steps, walks, active)
                else:
                    self.advance(walks, active, sums, aggregates)
            kept = 0
            for i in range(active):
                node = walks.node[i]
                walks.leaf[walks.slot[i]] = node
                walks.node[kept], walks.row[kept], walks.slot[kept] = node, walks.row[i], walks.slot[i]
                kept += steps[node].child != node
            active = kept

    cdef void add_leaves(
        self, Py_ssize_t tree, const uint32_t* leaves, uint32_t row, Py_ssize_t size,
        double* scores, Py_ssize_t outputs, Keys slopes,
    ) noexcept nogil:
        cdef double* score = scores + row * outputs + self.output[tree]
        cdef const double* value
        cdef double linear
        cdef Py_ssize_t i, k, width = self.width
        for i in range(size):
            value = self.values + self.feature[leaves[i]] * width
            if slopes is not None:
                slopes.fill(self.feature[leaves[i]], &row, 1, &linear)
                score[0] += value[0] + linear
            elif width == 1:
                score[0] += value[0]
            else:
                for k in range(width):
                    score[k] += value[k]
            score += outputs
            row += 1

    cdef bint copy_rows(self, Columns columns, Py_ssize_t start, Py_ssize_t size, double* block) noexcept nogil:
        """Copy the columns in use, and say whether they are free of NaN."""
        cdef Py_ssize_t i, j
        cdef bint whole = True
        for i in range(size):
            block[0] = 0
            for j in range(self.n_used):
                block[j] = cell(&columns.columns[self.used[j]], start + i)
                whole &= block[j] == block[j]
            block += self.row_length
        return whole

    cdef bint scatter(
        self, StoredCells cells, Py_ssize_t start, Py_ssize_t size, double* block, bint clearing
    ) noexcept nogil:
        """Likewise into a block of zeros; or, when `clearing`, make it one again."""
        cdef Py_ssize_t i, at
        cdef bint whole = True
        for i in range(size):
            for at in range(cells.start[start + i], cells.start[start + i + 1]):
                if self.place[cells.column[at]]:
                    block[self.place[cells.column[at]] - 1] = 0 if clearing else cells.value[at]
                    whole &= cells.value[at] == cells.value[at]
            block += self.row_length
        return whole

    def run(
        self, Columns columns, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t first_tree, Py_ssize_t last_tree,
        out, Keys sums=None, Keys aggregates=None, Keys slopes=None,
    ):
        """Route rows `start:stop` through trees `first_tree:last_tree`.

        A float64 `out` (rows, outputs) has the leaves' values added, tree by tree. An int32 `out`
        (rows, trees routed) gets each leaf's position in its tree.
        """
        cdef bint adding = out.itemsize == 8
        cdef void* target = address(out)
        cdef Py_ssize_t outputs = out.shape[1], stride = self.row_length
        cdef Py_ssize_t block_rows = min(stop - start, max(16, BLOCK_CELLS // (stride + 1)))
        if aggregates is not None:  # so that a block's child rows stay in the cache from tree to tree
            block_rows = min(block_rows, 64)
        cdef Py_ssize_t size, tree, group, first, rows, t, i, lane
        cdef StoredCells cells = columns if isinstance(columns, StoredCells) else None
        cdef Pass walks
        cdef double* block = <double*>calloc(block_rows * stride + 1, sizeof(double))
        if block == NULL:
            raise MemoryError()
        walks.block = block
        with nogil:
            while start < stop:
                size = min(block_rows, stop - start)
                walks.first_row = start
                if cells is None:
                    walks.plain = self.copy_rows(columns, start, size, block) and self.plain
                else:
                    walks.plain = self.scatter(cells, start, size, block, False) and self.plain
                tree = first_tree
                while tree < last_tree:
                    group = min(max(1, LANES // size), last_tree - tree)
                    first = 0
                    while first < size:
                        rows = min(<Py_ssize_t>LANES, size - first)
                        for t in range(group):
                            for i in range(rows):
                                lane = t * rows + i
                                walks.node[lane] = self.start[tree + t]
                                walks.row[lane], walks.slot[lane] = (first + i) * stride, lane
                        self.descend(&walks, group * rows, sums, aggregates)
                        for t in range(group):
                            if adding:
                                self.add_leaves(
                                    tree + t, walks.leaf + t * rows, start + first, rows,
                                    <double*>target, outputs, slopes,
                                )
                                continue
                            for i in range(rows):
                                (<int32_t*>target)[(start + first + i) * outputs + tree + t - first_tree] = (
                                    walks.leaf[t * rows + i] - self.start[tree + t]
                                )
                        first += rows
                    tree += group
                if cells is not None:
                    self.scatter(cells, start, size, block, True)
                start += size
        free(block)
