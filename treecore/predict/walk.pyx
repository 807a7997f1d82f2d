"""Prediction for trees of any size and kind: many rows, or many trees, step down at once."""

import numpy as np

from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from treecore.bins cimport hold_lists
from treecore.columns cimport Columns, Strided, cell, differs
from treecore.cpu cimport lowest_bit, prefetch, rarely
from treecore.keys cimport Keys
from treecore.memory cimport Scratch, address
from treecore.predict.stored cimport StoredCells
from treecore.rule cimport LEAF, OBLIQUE, SUBSET, THRESHOLD, Lists, goes_left

cdef enum:
    LANES = 256            # walks in flight at once: their cache misses overlap
    BLOCK_CELLS = 1 << 19  # of the rows' values, copied side by side
    MASK_ROWS = 64         # rows that go down a tree as one set
    STRIDE = 4             # steps between two checks for walks that have ended
    CELLS_PER_STEP = 2     # copying this many costs as much as a step loses by reading the table in place
    CELLS_PER_MARK = 4     # and marking this many as much as that whole step
    # Flags in the low bits of Step.cell.
    NAN_RIGHT = 1
    SMALL_SET = 2
    GENERAL = 4
    FLAG_BITS = 3

cdef double LOPSIDED = 0.8  # of all steps go the way that a zero does, or that a gap does


cdef union Test:
    double threshold
    uint64_t levels


cdef struct Step:
    # A leaf steps to itself. GENERAL nodes go through the routing rule.
    Test test
    uint32_t cell    # the column's place in a block row, then the flags
    uint32_t child


cdef struct Pass:
    const double* block     # the rows' values, `stride` apart; or else they are read from `columns`
    const Strided* columns
    uint32_t first_row, stride
    bint plain              # every step is a comparison, and the block has no NaN
    uint32_t node[LANES]
    uint32_t row[LANES]     # where its row starts in the block
    uint32_t slot[LANES]
    uint32_t leaf[LANES]    # by slot


cdef struct Output:
    # Scores (rows, width) to add to or, if that is NULL, leaves to write.
    double* scores
    int32_t* leaves
    Py_ssize_t width, first_tree


cdef inline void advance_plainly(const Step* steps, Pass* walks, Py_ssize_t active) noexcept nogil:
    cdef const double* block = walks.block
    cdef const Step* step
    cdef Py_ssize_t i
    for i in range(active):
        step = steps + walks.node[i]
        walks.node[i] = step.child + (block[walks.row[i] + (step.cell >> FLAG_BITS)] > step.test.threshold)


cdef inline bint mark_cell(double value, double absent, Py_ssize_t row, uint64_t* mask, double* values) noexcept nogil:
    if not rarely(differs(value, absent)):
        return False
    mask[0] |= 1ULL << row
    values[row] = value
    return True


cdef class Walker:
    """Routes rows through a checked `Trees`. Threads may share it."""

    cdef Scratch memory
    cdef Step* steps
    cdef readonly Py_ssize_t n_used
    cdef readonly double depth   # the steps that a training row took in a tree, on average
    cdef Py_ssize_t n_trees, width
    cdef bint plain, lopsided, follows_zeros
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
        cdef const double* weight = <const double*>self.memory.hold(trees.weight, np.float64)
        cdef Py_ssize_t tree, node, column
        cdef double roots = 0, splits = 0, zeros = 0, gaps = 0
        cdef Step* step
        self.used, self.place, self.plain = used, place, True
        with nogil:
            for tree in range(self.n_trees):
                roots += weight[self.start[tree]]
                for node in range(self.start[tree], self.start[tree + 1]):
                    step = &self.steps[node]
                    if self.kind[node] == LEAF:
                        step.test.threshold, step.child = INFINITY, node
                        continue
                    step.child = self.start[tree] + child[node]
                    step.cell = self.flags(node, &step.test)
                    self.plain &= step.cell <= NAN_RIGHT
                    splits += weight[node]
                    zeros += weight[step.child + (self.threshold[node] < 0)]
                    gaps += weight[step.child + (~self.gaps[node] & 1)]
                    if self.kind[node] <= SUBSET:
                        column = self.feature[node]
                        if place[column] == 0:
                            used[self.n_used] = column
                            self.n_used += 1
                            place[column] = self.n_used
                        step.cell |= (place[column] - 1) << FLAG_BITS
        self.follows_zeros, self.lopsided = zeros > LOPSIDED * splits, max(zeros, gaps) > LOPSIDED * splits
        self.depth = splits / roots if 0 < splits / roots < len(trees.kind) else 8  # a foreign model may lack weights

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

    cdef inline uint32_t side(self, uint32_t node, double key, uint32_t row, Keys sums, Keys aggregates) noexcept nogil:
        """1 if the key goes right, else 0."""
        cdef const Step* step = self.steps + node
        cdef uint32_t level
        if not rarely(step.cell & (SMALL_SET | GENERAL)):
            return (key > step.test.threshold) | ((key != key) & step.cell)
        if step.cell & SMALL_SET:  # bit 62 stands for all higher levels, and bit 63 for NaN
            level = <uint32_t><int>(key if key < 62 else 62) + (key != key)
            return ~(step.test.levels >> (level & 63)) & 1
        return self.goes_right(node, key, row, sums, aggregates)

    cdef inline void advance(self, Pass* walks, Py_ssize_t active, Keys sums, Keys aggregates) noexcept nogil:
        cdef const double* block = walks.block
        cdef uint32_t node, place, row = 0
        cdef bint derived = sums is not None or aggregates is not None
        cdef Py_ssize_t i
        cdef double key
        for i in range(active):
            node = walks.node[i]
            place = self.steps[node].cell >> FLAG_BITS
            if block == NULL:
                key = cell(&walks.columns[self.used[place]], walks.first_row + walks.row[i])
            else:
                key = block[walks.row[i] + place]
            if rarely(derived):
                row = walks.first_row + walks.row[i] // walks.stride
            walks.node[i] = self.steps[node].child + self.side(node, key, row, sums, aggregates)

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

    cdef void deliver(
        self, Py_ssize_t tree, const uint32_t* leaves, uint32_t row, Py_ssize_t size, Output out, Keys slopes
    ) noexcept nogil:
        """Hand over the leaves that the rows from `row` on have reached in one tree."""
        cdef const double* value
        cdef double linear
        cdef Py_ssize_t i, k, width = self.width
        if out.scores == NULL:
            for i in range(size):
                out.leaves[(row + i) * out.width + tree - out.first_tree] = leaves[i] - self.start[tree]
            return
        cdef double* score = out.scores + row * out.width + self.output[tree]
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
            score += out.width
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
            block += max(self.n_used, 1)
        return whole

    cdef void walk_block(
        self, Pass* walks, Py_ssize_t size, Py_ssize_t last_tree, Output out, Keys sums, Keys aggregates, Keys slopes
    ) noexcept nogil:
        """Fill the lanes with rows of one tree or, if the rows are few, of several."""
        cdef Py_ssize_t tree = out.first_tree, group, first, rows, t, i, lane
        while tree < last_tree:
            group, first = min(max(1, LANES // size), last_tree - tree), 0
            while first < size:
                rows = min(<Py_ssize_t>LANES, size - first)
                for t in range(group):
                    for i in range(rows):
                        lane = t * rows + i
                        walks.node[lane] = self.start[tree + t]
                        walks.row[lane], walks.slot[lane] = (first + i) * walks.stride, lane
                self.descend(walks, group * rows, sums, aggregates)
                for t in range(group):
                    self.deliver(tree + t, walks.leaf + t * rows, walks.first_row + first, rows, out, slopes)
                first += rows
            tree += group

    cdef void sweep(
        self, uint32_t node, Py_ssize_t size, const uint64_t* masks, const double* values, Py_ssize_t stride,
        double absent, uint32_t* leaves,
    ) noexcept nogil:
        """Take rows down one tree as sets. At each node, those outside its column's mask are `absent` together."""
        cdef uint32_t waiting_nodes[MASK_ROWS + 1]
        cdef uint64_t waiting_rows[MASK_ROWS + 1]   # disjoint and not empty
        cdef uint64_t rows = ~0ULL >> (MASK_ROWS - size), stored, parted
        cdef Py_ssize_t n_waiting = 0, place, row
        cdef const Step* step
        cdef uint32_t usual
        while True:
            step = self.steps + node
            if step.child == node:
                while rows:
                    leaves[lowest_bit(rows)] = node
                    rows &= rows - 1
                if n_waiting == 0:
                    return
                n_waiting -= 1
                node, rows = waiting_nodes[n_waiting], waiting_rows[n_waiting]
                continue
            place, usual, parted = (step.cell >> FLAG_BITS) + 1, self.side(node, absent, 0, None, None), 0
            stored = rows & masks[place]
            while stored:
                row = lowest_bit(stored)
                stored &= stored - 1
                parted |= <uint64_t>(self.side(node, values[place * stride + row], 0, None, None) ^ usual) << row
            if parted == rows:
                usual ^= 1
            else:
                waiting_nodes[n_waiting], waiting_rows[n_waiting] = step.child + (usual ^ 1), parted
                n_waiting += parted != 0
                rows ^= parted
            node = step.child + usual

    cdef Py_ssize_t sweep_all(
        self, Columns columns, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t last_tree, Output out
    ) except -1:
        """Returns the row at which a dense table turns out not to be mostly zeros or mostly gaps, or `stop`."""
        cdef StoredCells cells = columns if isinstance(columns, StoredCells) else None
        cdef Py_ssize_t stride = min(<Py_ssize_t>MASK_ROWS, stop - start), size, tree
        cdef uint64_t[::1] masks = np.zeros(self.n_used + 1, np.uint64)
        cdef double[::1] values = np.empty((self.n_used + 1) * stride + 1)
        cdef uint32_t leaves[MASK_ROWS]
        cdef double absent = 0 if cells is not None else self.usual_value(columns, start)
        with nogil:
            while start < stop:
                size = min(stride, stop - start)
                if cells is not None:
                    cells.mark(self.place, start, size, &masks[0], &values[0], stride)
                elif not self.mark(columns, absent, start, size, &masks[0], &values[0], stride):
                    break
                for tree in range(out.first_tree, last_tree):
                    self.sweep(self.start[tree], size, &masks[0], &values[0], stride, absent, leaves)
                    self.deliver(tree, leaves, start, size, out, None)
                if cells is not None:
                    cells.unmark(self.place, start, size, &masks[0])
                start += size
        return start

    cdef double usual_value(self, Columns columns, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t j, gaps = 0
        for j in range(self.n_used):
            gaps += isnan(cell(&columns.columns[self.used[j]], row)) != 0
        return NAN if 2 * gaps > self.n_used else 0

    cdef bint mark(
        self, Columns columns, double absent, Py_ssize_t start, Py_ssize_t size, uint64_t* masks, double* values,
        Py_ssize_t stride,
    ) noexcept nogil:
        """As `StoredCells.mark`, for the cells that are not `absent`. False if those are over a quarter."""
        cdef const Strided* each = columns.columns
        cdef const int64_t* used = self.used
        cdef Py_ssize_t j, i, found = 0, n_used = self.n_used
        cdef Strided column
        masks, values = masks + 1, values + stride
        memset(masks, 0, n_used * sizeof(uint64_t))
        if columns.row_bytes:  # in the order of memory
            for i in range(size):
                for j in range(min(columns.row_bytes // 64, n_used)):
                    prefetch(each.data + (start + i + 1) * columns.row_bytes + 64 * j)
                for j in range(n_used):
                    found += mark_cell(cell(each + used[j], start + i), absent, i, masks + j, values + j * stride)
        else:
            for j in range(n_used):
                column = each[used[j]]
                for i in range(size):
                    found += mark_cell(cell(&column, start + i), absent, i, masks + j, values + j * stride)
        return 4 * found <= size * self.n_used

    def run(
        self, Columns columns, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t first_tree, Py_ssize_t last_tree,
        out, Keys sums=None, Keys aggregates=None, Keys slopes=None,
    ):
        """Route rows `start:stop` through trees `first_tree:last_tree`.

        A float64 `out` (rows, outputs) has the leaves' values added, tree by tree. An int32 `out`
        (rows, trees routed) gets each leaf's position in its tree.
        """
        cdef Output target = Output(
            <double*>(address(out) if out.itemsize == 8 else NULL), <int32_t*>address(out), out.shape[1], first_tree
        )
        cdef StoredCells cells = columns if isinstance(columns, StoredCells) else None
        cdef double steps = self.depth * (last_tree - first_tree)
        cdef bint sweeps = self.follows_zeros
        if cells is None:
            sweeps = self.lopsided and stop - start >= MASK_ROWS and CELLS_PER_MARK * steps > self.n_used
        if sweeps and sums is None and aggregates is None and slopes is None:
            start = self.sweep_all(columns, start, stop, last_tree, target)
        if start == stop:
            return
        cdef bint in_place = cells is None and CELLS_PER_STEP * steps < self.n_used
        cdef Py_ssize_t stride = 1 if in_place else max(self.n_used, 1), size
        cdef Py_ssize_t block_rows = min(stop - start, LANES if in_place else max(16, BLOCK_CELLS // (stride + 1)))
        if aggregates is not None:  # so that a block's child rows stay in the cache from tree to tree
            block_rows = min(block_rows, 64)
        cdef double* block = NULL if in_place else <double*>calloc(block_rows * stride + 1, sizeof(double))
        if block == NULL and not in_place:
            raise MemoryError()
        cdef Pass walks
        walks.block, walks.columns, walks.stride, walks.plain = block, columns.columns, stride, False
        with nogil:
            while start < stop:
                walks.first_row, size = start, min(block_rows, stop - start)
                if cells is not None:
                    walks.plain = cells.scatter(self.place, start, size, block, stride, 1, False) and self.plain
                elif not in_place:
                    walks.plain = self.copy_rows(columns, start, size, block) and self.plain
                self.walk_block(&walks, size, last_tree, target, sums, aggregates, slopes)
                if cells is not None:
                    cells.scatter(self.place, start, size, block, stride, 1, True)
                start += size
        free(block)
