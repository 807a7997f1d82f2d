"""The splitter for gradients. It keeps each leaf's histogram, so that only a smaller child needs building."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from treecore.bins cimport Axis
from treecore.boost.accumulate cimport add_pair, cumulate
from treecore.boost.gradients cimport Bin, Grid, read_grid
from treecore.boost.rows cimport Ready, Rows
from treecore.codes cimport NO_SLOT, Codes
from treecore.cpu cimport AVX2, PORTABLE, Only, avx2
from treecore.draws cimport draw, draw_uniform
from treecore.maths cimport to_double
from treecore.memory cimport Growing, Scratch
from treecore.nodes cimport Node, Nodes
from treecore.rule cimport LEAF
from treecore.split.room cimport draw_column, make_room, put_back, set_rule
from treecore.split.scan cimport Buckets, Levels, Search, Split, Sum, Tag, beats, minus, scan, scan_levels

cdef enum:
    POOL_BYTES = 1 << 30  # past this, a leaf gives up its histogram, and both its children are built
    MANY_DRAWN = 256      # columns; from here on each is drawn by itself, so those with no slot cost nothing


cdef struct Desk:
    # One thread's scratch. The tags of `ordered` are fixed: bucket i is code i.
    Buckets ordered, ranked
    Levels levels
    uint32_t* subset
    Bin* completed   # a thin column's bins, with its usual rows


cdef struct Child:
    # A node being searched.
    Py_ssize_t node
    Bin* histogram
    Bin whole          # if the table has thin columns
    uint64_t seed
    bint searched
    uint8_t* allowed   # by column
    double* gains      # by slot


cdef struct Pending:
    # What a leaf keeps until it is split.
    Sum left
    Bin* histogram


cdef inline Sum to_sum(Bin packed, int count_bits) noexcept nogil:
    cdef uint64_t mass = packed.mass
    return Sum(to_double(mass & ((1ULL << count_bits) - 1)), to_double(mass >> count_bits), to_double(packed.total))


cdef class HistogramSplitter:
    """Grows one tree at a time into `nodes`, from the histograms that `rows` gives.

    `groups` is None, or a (groups, columns) mask of the columns that may share a path.
    """

    cdef readonly Nodes nodes
    cdef Rows rows
    cdef Codes table
    cdef Scratch memory
    cdef Desk* desks
    cdef Search search
    cdef Grid grid
    cdef double l2, min_weight, noise, undiscounted_rows
    cdef double chance   # that a node tries a column, if each is drawn by itself; else 1
    cdef Py_ssize_t root, max_depth, max_features, n_groups, n_histograms
    cdef const uint8_t* groups
    cdef uint32_t* column_order
    cdef const int32_t* slots   # in the order of their columns
    cdef Growing pending, unused
    cdef Child built, derived   # the derived child's histogram starts as its parent's

    def __init__(self, Rows rows, limits, double min_weight, groups):
        self.nodes, self.rows, self.table, self.memory = Nodes(), rows, rows.table, Scratch()
        self.search.min_count, self.l2, self.min_weight = limits.min_samples_leaf, limits.l2, min_weight
        self.max_depth, self.max_features = limits.max_depth, limits.max_features
        self.search.n_drawn = limits.max_thresholds
        self.undiscounted_rows = limits.undiscounted_rows
        self.groups = <const uint8_t*>self.memory.hold(groups, np.uint8)
        self.n_groups = 0 if groups is None else len(groups)
        self.pending, self.unused = Growing((np.void, sizeof(Pending))), Growing(np.uintp)
        cdef Py_ssize_t n_columns = self.table.n_columns, size = self.table.most_codes, thread, code
        self.chance = 1
        if MANY_DRAWN <= self.max_features < n_columns and groups is None:
            self.chance = self.max_features / <double>n_columns
        self.column_order = <uint32_t*>self.memory.hold(np.arange(n_columns), np.uint32)
        self.slots = <const int32_t*>self.memory.hold(
            [self.table.slot_of[j] for j in range(n_columns) if self.table.slot_of[j] != NO_SLOT], np.int32
        )
        self.built.allowed = <uint8_t*>self.memory.zeros(3 * n_columns, 1)
        self.built.gains = <double*>self.memory.zeros(2 * n_columns, sizeof(double))
        self.derived.allowed, self.derived.gains = self.built.allowed + n_columns, self.built.gains + n_columns
        self.desks = <Desk*>self.memory.zeros(rows.team.size, sizeof(Desk))
        cdef Desk* desk
        for thread in range(rows.team.size):
            desk = &self.desks[thread]
            make_room(self.memory, &desk.ranked, &desk.levels, size)
            desk.subset = <uint32_t*>self.memory.zeros(size, sizeof(uint32_t))
            desk.completed = <Bin*>self.memory.zeros(size + 4, sizeof(Bin))
            desk.ordered = desk.ranked
            desk.ordered.tag = <Tag*>self.memory.zeros(size, sizeof(Tag))
            for code in range(size):
                desk.ordered.tag[code].code = code

    def plant(self, uint64_t seed, grid, double noise):
        """Start a tree and return its root. `noise` is the gain that a level has by chance alone."""
        self.grid = read_grid(grid)
        self.search.l2 = self.l2 * self.grid.weight_scale
        self.search.min_weight = self.min_weight * self.grid.weight_scale
        self.noise = noise * self.grid.total_scale / self.grid.weight_scale * self.grid.total_scale
        cdef Py_ssize_t node
        with nogil:
            for node in range(self.root, self.nodes.table.size):
                self.release(node)
            self.root, self.pending.size = self.nodes.add_root(seed), 0
            memset(self.pending.extend(1), 0, sizeof(Pending))
            if self.table.thin is not None:
                self.set_sums(self.root, to_sum(self.rows.total(self.root), self.grid.count_bits))
            self.examine(self.root, -1)
        return self.root

    def split(self, Py_ssize_t first, Py_ssize_t last):
        """Split each of the nodes `first:last` that holds a split. Returns their children's (first, last)."""
        cdef Py_ssize_t before = self.nodes.table.size, parent
        with nogil:
            for parent in range(first, last):
                if self.nodes.at(parent).kind != LEAF:
                    self.split_node(parent)
        return before, self.nodes.table.size

    def smaller_side(self, Py_ssize_t leaf):
        """The child whose histogram `split` will ask for: 0 for the left, 1 for the right."""
        return self.side_to_build(leaf)

    cdef inline int side_to_build(self, Py_ssize_t leaf) noexcept nogil:
        return 2 * self.kept(leaf).left.count > self.nodes.at(leaf).count

    def steps(self, double[::1] out):
        """Write each node of the tree's Newton step to its entry of `out`."""
        cdef Py_ssize_t node
        for node in range(self.root, self.nodes.table.size):
            out[node] = self.nodes.at(node).total / (self.nodes.at(node).weight + self.l2 + 1e-300)

    cdef inline Pending* kept(self, Py_ssize_t node) noexcept nogil:
        return <Pending*>self.pending.data + (node - self.root)

    cdef int acquire(self, Py_ssize_t node) except -1 nogil:
        if self.unused.size:
            self.unused.size -= 1
            self.kept(node).histogram = (<Bin**>self.unused.data)[self.unused.size]
            return 0
        with gil:
            self.kept(node).histogram = <Bin*>self.memory.zeros(self.rows.n_bins, sizeof(Bin))
        self.n_histograms += 1
        return 0

    cdef int release(self, Py_ssize_t node) except -1 nogil:
        if self.kept(node).histogram != NULL:
            (<Bin**>self.unused.extend(1))[0], self.kept(node).histogram = self.kept(node).histogram, NULL
        return 0

    cdef void set_sums(self, Py_ssize_t index, Sum sums) noexcept nogil:
        cdef Node* node = self.nodes.at(index)
        node.count = <int64_t>sums.count
        node.weight, node.total = sums.weight / self.grid.weight_scale, sums.total / self.grid.total_scale

    cdef inline Sum sums(self, Py_ssize_t index) noexcept nogil:
        cdef const Node* node = self.nodes.at(index)
        return Sum(node.count, node.weight * self.grid.weight_scale, node.total * self.grid.total_scale)

    cdef inline bint splittable(self, Py_ssize_t index) noexcept nogil:
        cdef const Node* node = self.nodes.at(index)
        return index == self.root or node.depth < self.max_depth and node.count >= 2 * self.search.min_count

    cdef int split_node(self, Py_ssize_t parent) except -1 nogil:
        cdef Py_ssize_t left = self.nodes.add_children(parent)
        cdef Sum part = self.kept(parent).left
        memset(self.pending.extend(2), 0, 2 * sizeof(Pending))
        self.set_sums(left, part)
        self.set_sums(left + 1, minus(self.sums(parent), part))
        self.rows.part(self.nodes, parent)
        cdef Py_ssize_t smaller = left + self.side_to_build(parent), larger = 2 * left + 1 - smaller
        self.kept(larger).histogram, self.kept(parent).histogram = self.kept(parent).histogram, NULL
        if not self.splittable(larger):
            return self.release(larger)
        if self.kept(larger).histogram != NULL:
            return self.examine(smaller, larger)
        self.examine(smaller, -1)
        return self.examine(larger, -1)

    cdef int examine(self, Py_ssize_t built, Py_ssize_t derived) except -1 nogil:
        """Build one node's histogram, subtract it to get another's (unless that is -1), and search both."""
        self.acquire(built)
        self.prepare(&self.built, built)
        self.prepare(&self.derived, derived)
        self.rows.fill(built, self.built.histogram, <Ready>ready_avx2 if avx2() else <Ready>ready_portable, <void*>self)
        self.settle(&self.built)
        return self.settle(&self.derived) if derived >= 0 else 0

    cdef void prepare(self, Child* child, Py_ssize_t node) noexcept nogil:
        cdef Py_ssize_t n_columns = self.table.n_columns, drawn = 0, chosen = 0, column
        cdef uint8_t* permitted = self.built.allowed + 2 * n_columns
        child.node, child.searched = node, node >= 0 and self.splittable(node)
        child.histogram = self.kept(node).histogram if node >= 0 else NULL
        if not child.searched:
            return
        cdef Sum whole = self.sums(node)
        child.whole = Bin(<int64_t>whole.total, (<int64_t>whole.weight << self.grid.count_bits) + <int64_t>whole.count)
        child.seed = self.nodes.at(node).seed
        if self.max_features >= n_columns or self.chance < 1:
            self.permit(node, child.allowed)
            return
        self.permit(node, permitted)
        memset(child.allowed, 0, n_columns)
        while drawn < n_columns and chosen < self.max_features:
            column = draw_column(self.column_order, n_columns, child.seed, drawn)
            child.allowed[column] = permitted[column]
            chosen += permitted[column]
            drawn += 1
        put_back(self.column_order, drawn)

    cdef void permit(self, Py_ssize_t node, uint8_t* permitted) noexcept nogil:
        """The columns of the groups that hold every column split on above the node."""
        cdef Py_ssize_t n_columns = self.table.n_columns, group, above, column
        cdef const uint8_t* members
        memset(permitted, self.n_groups == 0, n_columns)
        for group in range(self.n_groups):
            members, above = self.groups + group * n_columns, self.nodes.at(node).parent
            while above >= 0 and members[self.nodes.at(above).feature]:
                above = self.nodes.at(above).parent
            if above < 0:
                for column in range(n_columns):
                    permitted[column] |= members[column]

    cdef int settle(self, Child* child) except -1 nogil:
        """Scan the best column again, for the split itself. Ties go to the first, whichever thread had it."""
        cdef Py_ssize_t i, slot, winner = -1, column
        cdef double gain = 0, own, discount
        cdef Split best
        if child.node == self.root and self.table.thin is None:
            self.set_sums(self.root, to_sum(sum_of(self.table.axis(0), child.histogram), self.grid.count_bits))
        discount = min(1, self.undiscounted_rows / max(self.nodes.at(child.node).count, 1))
        for i in range(self.table.n_slots if child.searched else 0):
            slot = self.slots[i]
            if child.gains[slot] > gain:
                column = self.table.column_of[slot]
                own = child.gains[slot] * (discount if self.table.directions[column] else 1)
                if beats(own, gain):
                    winner, gain = slot, own
        best.gain = -1
        if winner >= 0 and avx2():
            rescan_avx2(self, child, winner, &best)
        elif winner >= 0:
            rescan_portable(self, child, winner, &best)
        if best.gain <= 0:
            return self.release(child.node)
        best.feature = self.table.column_of[winner]
        best.gain *= self.grid.weight_scale / self.grid.total_scale / self.grid.total_scale
        set_rule(self.nodes, self.nodes.at(child.node), &best, self.table, self.desks[0].subset)
        self.kept(child.node).left = best.left
        if (self.n_histograms - self.unused.size) * self.rows.n_bins * sizeof(Bin) > POOL_BYTES:
            self.release(child.node)
        return 0


cdef inline Bin sum_of(const Axis* axis, const Bin* bins) noexcept nogil:
    cdef Bin whole = Bin(0, 0)
    cdef Py_ssize_t code
    for code in range(0 if axis.unordered else axis.n_values - 1, axis.n_values + axis.n_gaps):
        add_pair(&whole, bins[code])
    return whole


cdef inline Bin* stored_sum(HistogramSplitter self, const Child* child, Py_ssize_t slot) noexcept nogil:
    return child.histogram + self.rows.offset[self.table.n_slots] + (slot - self.table.n_dense)


cdef inline const Bin* complete(HistogramSplitter self, const Child* child, Py_ssize_t slot, Bin* bins) noexcept nogil:
    """Write a thin column's bins as a dense one has them."""
    cdef const Axis* axis = self.table.axis(slot)
    cdef Bin stored = stored_sum(self, child, slot)[0]
    memcpy(bins, child.histogram + self.rows.offset[slot], (axis.n_values + axis.n_gaps) * sizeof(Bin))
    bins[self.table.thin.usual[slot - self.table.n_dense]] = Bin(
        child.whole.total - stored.total, child.whole.mass - stored.mass
    )
    if not axis.unordered:
        cumulate(bins, axis.n_values)
    return bins


cdef inline double scan_slot(
    HistogramSplitter self, const Child* child, Py_ssize_t slot, Desk* desk, Split* best
) noexcept nogil:
    cdef Py_ssize_t column = self.table.column_of[slot], code, size = 0
    cdef const Axis* axis = self.table.axis(slot)
    cdef const Bin* bins = child.histogram + self.rows.offset[slot]
    cdef Buckets* buckets = &desk.ordered
    cdef Only count = buckets.count, weight = buckets.weight, total = buckets.total
    cdef int count_bits = self.grid.count_bits
    cdef Search search = self.search
    cdef Sum own
    if slot >= self.table.n_dense:
        bins = complete(self, child, slot, desk.completed)
    search.node, search.seed = to_sum(sum_of(axis, bins), count_bits), draw(child.seed, ~column)
    if axis.unordered:
        for code in range(axis.n_values + 1):
            desk.levels.sum[size], desk.levels.tag[size].code = to_sum(bins[code], count_bits), code
            size += bins[code].mass != 0
        desk.ranked.n_values = axis.n_values
        return scan_levels(&search, &desk.levels, size, &desk.ranked, self.noise, best, desk.subset)
    for code in range(((axis.n_values + 3) >> 2) * 4):
        own = to_sum(bins[code], count_bits)
        count[code], weight[code], total[code] = own.count, own.weight, own.total
    buckets.size, buckets.n_values, buckets.n_gaps = axis.n_values, axis.n_values, 0
    for code in range(axis.n_values, axis.n_values + axis.n_gaps):
        if bins[code].mass:
            buckets.gap[buckets.n_gaps], buckets.gap_tag[buckets.n_gaps] = to_sum(bins[code], count_bits), Tag(code, 0)
            buckets.n_gaps += 1
    return scan(&search, buckets, self.table.directions[column], best)


cdef inline bint tries(HistogramSplitter self, const Child* child, Py_ssize_t slot) noexcept nogil:
    cdef Py_ssize_t column = self.table.column_of[slot]
    if not child.searched or not child.allowed[column]:
        return False
    if slot >= self.table.n_dense:
        if to_sum(stored_sum(self, child, slot)[0], self.grid.count_bits).count < self.search.min_count:
            return False
    return self.chance == 1 or draw_uniform(child.seed, column + 2) < self.chance


cdef inline void subtract(Bin* whole, const Bin* part, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(2 * size):
        (<int64_t*>whole)[i] -= (<const int64_t*>part)[i]


cdef inline void finish_slots(HistogramSplitter self, Py_ssize_t first, Py_ssize_t last, Desk* desk) noexcept nogil:
    """A dense column's ordered bins become running sums, which subtract just as well. Each top gain is noted."""
    cdef const Axis* axis
    cdef Child* child
    cdef Bin* bins
    cdef Py_ssize_t slot, i
    cdef bint thin
    cdef Split unbeaten
    unbeaten.gain = 1e308
    for slot in range(first, last):
        axis, bins = self.table.axis(slot), self.built.histogram + self.rows.offset[slot]
        thin = slot >= self.table.n_dense
        if not thin and not axis.unordered:
            cumulate(bins, axis.n_values)
        if self.derived.histogram != NULL and (not thin or stored_sum(self, &self.built, slot).mass):
            subtract(self.derived.histogram + self.rows.offset[slot], bins, axis.n_values + axis.n_gaps)
            if thin:
                subtract(stored_sum(self, &self.derived, slot), stored_sum(self, &self.built, slot), 1)
        for i in range(2):
            child = &self.derived if i else &self.built
            child.gains[slot] = scan_slot(self, child, slot, desk, &unbeaten) if tries(self, child, slot) else -1


cdef AVX2 ready_avx2(void* self, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    finish_slots(<HistogramSplitter>self, first, last, &(<HistogramSplitter>self).desks[thread])


cdef PORTABLE ready_portable(void* self, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    finish_slots(<HistogramSplitter>self, first, last, &(<HistogramSplitter>self).desks[thread])


cdef AVX2 rescan_avx2(HistogramSplitter self, const Child* child, Py_ssize_t slot, Split* best) noexcept nogil:
    scan_slot(self, child, slot, self.desks, best)


cdef PORTABLE rescan_portable(HistogramSplitter self, const Child* child, Py_ssize_t slot, Split* best) noexcept nogil:
    scan_slot(self, child, slot, self.desks, best)
