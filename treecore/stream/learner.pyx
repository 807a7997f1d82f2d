"""A Hoeffding tree's step: send a row to its leaf, count it there, and now and then look for a split."""

cimport cython
from libc.math cimport log, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from treecore.bins cimport BIN_BLOCK, Axis
from treecore.codes cimport Codes
from treecore.columns cimport Columns, cell
from treecore.maths cimport xlogx
from treecore.memory cimport Scratch
from treecore.nodes cimport Node, Nodes
from treecore.rule cimport Lists, goes_left
from treecore.split.criteria cimport Criterion, criterion_gains, criterion_rank
from treecore.split.members cimport Members
from treecore.split.room cimport make_room, mark_left, set_rule
from treecore.split.scan cimport Buckets, Levels, Search, Split, Sum, Tag, beats, plus, scan, scan_levels

cdef enum:
    STRIDE = BIN_BLOCK + 16  # from one column's codes to the next; a power of two would share cache sets


@cython.final
cdef class Learner:
    """Grows the one tree in `nodes`. For one thread at a time. `table` gives the bins, and need hold no rows.

    A leaf's `start` is its slot in `histograms` (slots, codes of all columns, classes) and in `totals`
    (slots, classes). Its `count`, `weight` and `total` are the rows, weights and squared weights that its
    histogram holds. `totals` also has the rows that the leaf inherited. Its `seed` is the count at
    which it next looks for a split. A split's `gain` is per unit of weight.
    All three are changed in place.
    """

    cdef Scratch memory
    cdef Codes table
    cdef Nodes nodes
    cdef Members members
    cdef Criterion criterion
    cdef Search search
    cdef Buckets buckets
    cdef Levels levels
    cdef double[:, :, ::1] histograms
    cdef double[:, ::1] totals
    cdef int64_t* offset      # by column: its first code
    cdef uint32_t* codes      # (columns, STRIDE)
    cdef uint32_t* subset
    cdef uint8_t* marks
    cdef Py_ssize_t grace_period, max_depth, max_leaf_nodes
    cdef double surprise, tie_threshold

    def __init__(self, Codes table, statistics, rules, Nodes nodes, histograms, totals):
        self.memory, self.table, self.nodes = Scratch(), table, nodes
        self.histograms, self.totals = histograms, totals
        self.grace_period = rules.grace_period
        self.max_depth, self.max_leaf_nodes = rules.max_depth, rules.max_leaf_nodes
        self.surprise, self.tie_threshold = -log(rules.delta), rules.tie_threshold
        self.members = Members(statistics, 0, True)
        self.criterion = Criterion(self.members, 1, 5)
        self.search.min_count, self.search.criterion = 1, <void*>self.criterion
        self.search.gains, self.search.rank = criterion_gains, criterion_rank
        make_room(self.memory, &self.buckets, &self.levels, table.most_codes)
        self.subset = <uint32_t*>self.memory.zeros(table.most_codes, sizeof(uint32_t))
        self.codes = <uint32_t*>self.memory.zeros(table.n_columns * STRIDE, sizeof(uint32_t))
        self.marks = <uint8_t*>self.memory.zeros(table.most_codes, 1)
        self.offset = <int64_t*>self.memory.zeros(table.n_columns + 1, sizeof(int64_t))
        cdef Py_ssize_t column
        cdef const Axis* axis
        for column in range(table.n_columns):
            axis = &table.bins.axes[column]
            self.offset[column + 1] = self.offset[column] + axis.n_values + axis.n_gaps

    def learn(self, Columns columns, const int32_t[::1] labels, const double[::1] weights, Py_ssize_t row):
        """Learn the rows from `row` on, in turn. Returns where it stopped: early, if slots ran out."""
        cdef int32_t leaves[BIN_BLOCK]
        cdef Py_ssize_t at = 0, size = 0, column, leaf
        with nogil:
            while row < columns.n_rows and (self.count_leaves() < self.totals.shape[0] or not self.growing()):
                if at == size:
                    at, size = 0, min(<Py_ssize_t>BIN_BLOCK, columns.n_rows - row)
                    self.route(columns, row, size, leaves)
                    for column in range(self.table.n_columns if self.growing() else 0):
                        self.table.bins.encode(columns, column, row, size, self.codes + column * STRIDE)
                leaf = leaves[at]
                while self.nodes.at(leaf).child:  # it has split since the block was routed
                    leaf = self.step(columns, row, leaf)
                self.count(leaf, self.codes + at, labels[row], weights[row])
                row, at = row + 1, at + 1
        return row

    cdef inline Py_ssize_t count_leaves(self) noexcept nogil:
        return (self.nodes.table.size + 1) // 2

    cdef inline bint growing(self) noexcept nogil:
        return self.count_leaves() < self.max_leaf_nodes

    cdef inline int32_t step(self, Columns columns, Py_ssize_t row, Py_ssize_t split) noexcept nogil:
        """The child that a row goes to: by value, so that the bins may change under the tree."""
        cdef Lists subsets = self.nodes.subsets()
        cdef const Node* node = self.nodes.at(split)
        return node.child + 1 - goes_left(
            node.kind, node.feature, node.threshold, node.gaps, cell(&columns.columns[node.feature], row),
            &self.table.bins.codes, &subsets,
        )

    cdef void route(self, Columns columns, Py_ssize_t first, Py_ssize_t size, int32_t* leaves) noexcept nogil:
        """Move a block of rows down a level at a time, so that no row waits for another's loads."""
        cdef int32_t moving[BIN_BLOCK]
        cdef Py_ssize_t i, at, kept
        for i in range(size):
            leaves[i], moving[i] = 0, i
        while size and self.nodes.at(0).child:
            kept = 0
            for i in range(size):
                moving[kept] = at = moving[i]
                leaves[at] = self.step(columns, first + at, leaves[at])
                kept += self.nodes.at(leaves[at]).child != 0
            size = kept

    cdef inline int count(
        self, Py_ssize_t leaf, const uint32_t* codes, int32_t label, double weight
    ) except -1 nogil:
        cdef Node* node = self.nodes.at(leaf)
        cdef Py_ssize_t width = self.totals.shape[1], column
        cdef const int64_t* offset = self.offset
        cdef double* bins = &self.histograms[node.start, 0, label]
        self.totals[node.start, label] += weight
        if node.depth >= self.max_depth or not self.growing():
            return 0
        for column in range(self.table.n_columns):
            bins[(offset[column] + codes[column * STRIDE]) * width] += weight
        node.count += 1
        node.weight += weight
        node.total += weight * weight
        return self.consider(leaf) if node.count >= max(<int64_t>node.seed, self.grace_period) else 0

    cdef inline Sum sum_of(self, const double* classes, double rows_per_weight) noexcept nogil:
        """The response is the class's rank, which gives a split its direction."""
        cdef double weight = 0, total = 0
        cdef Py_ssize_t k
        for k in range(self.totals.shape[1]):
            weight += classes[k]
            total += k * classes[k]
        return Sum(weight * rows_per_weight, weight, total)

    cdef int load(self, const Node* node) noexcept nogil:
        """Show the criterion a leaf's classes, and return how many it has."""
        cdef double* totals = self.members.totals
        cdef Py_ssize_t code, k
        cdef int present = 0
        self.members.impurity = 0
        for k in range(self.totals.shape[1]):
            totals[k] = 0
            for code in range(self.offset[1]):
                totals[k] += self.histograms[node.start, code, k]
            self.members.impurity -= xlogx(totals[k])
            present += totals[k] > 0
        self.search.node = self.members.sum = self.sum_of(totals, node.count / node.weight)
        self.members.impurity += xlogx(self.members.sum.weight)
        self.members.size = node.count
        return present

    cdef double scan_column(
        self, const Node* node, Py_ssize_t column, double noise, Split* best
    ) noexcept nogil:
        cdef const Axis* axis = &self.table.bins.axes[column]
        cdef const double* dense = &self.histograms[node.start, self.offset[column], 0]
        cdef Buckets* buckets = &self.buckets
        cdef Sum own, running = Sum(0, 0, 0)
        cdef double rows_per_weight = node.count / node.weight
        cdef Py_ssize_t size = 0
        cdef uint32_t code
        self.criterion.dense, buckets.n_values, buckets.n_gaps = dense, axis.n_values, 0
        for code in range(axis.n_values + axis.n_gaps):
            own = self.sum_of(dense + code * self.totals.shape[1], rows_per_weight)
            if own.weight <= 0:
                continue
            if axis.unordered:
                self.levels.sum[size], self.levels.tag[size] = own, Tag(code, 0)
                size += 1
            elif code < axis.n_values:
                running = plus(running, own)
                buckets.count[size], buckets.weight[size] = running.count, running.weight
                buckets.total[size], buckets.tag[size] = running.total, Tag(code, 0)
                size += 1
            else:
                buckets.gap[buckets.n_gaps], buckets.gap_tag[buckets.n_gaps] = own, Tag(code, 0)
                buckets.n_gaps += 1
        if axis.unordered:
            return scan_levels(&self.search, &self.levels, size, buckets, noise, best, self.subset)
        buckets.size = size
        return scan(&self.search, buckets, self.table.directions[column], best)

    cdef int consider(self, Py_ssize_t leaf) except -1 nogil:
        """Split if the best gain is more than chance gives, and the best column is known well enough."""
        cdef Node* node = self.nodes.at(leaf)
        cdef int n_classes = self.load(node)
        cdef double row_weight = node.total / node.weight   # weighted rows are worth fewer: Kish's formula
        cdef double noise = (n_classes - 1) * row_weight, runner_up = 0, gain, before
        cdef Py_ssize_t column, winner = -1
        cdef Split best
        best.gain = 0
        for column in range(self.table.n_columns if n_classes > 1 else 0):
            before = best.gain
            gain = self.scan_column(node, column, noise, &best)
            winner = column if beats(gain, before) else winner
            runner_up = max(runner_up, min(gain, before))
        # Gain grows with the rows, so the next look is half way to where it would be enough.
        cdef double enough = self.surprise * row_weight + noise / 2
        cdef double shortfall = min(enough / (best.gain + 1e-300) - 1, 2)
        node.seed = node.count + max(self.grace_period, <int64_t>(node.count * shortfall / 2))
        if winner < 0 or best.gain <= enough:
            return 0
        cdef double doubt = sqrt(self.surprise * row_weight / node.weight / 2)
        if doubt >= self.tie_threshold and best.gain - runner_up <= doubt * log(n_classes) * node.weight:
            return 0
        best.feature, best.gain = winner, best.gain / node.weight
        set_rule(self.nodes, node, &best, self.table, self.subset)
        return self.split(leaf)

    cdef int split(self, Py_ssize_t parent) except -1 nogil:
        """The left child takes the parent's slot. Each child inherits the classes of its side's rows."""
        cdef Py_ssize_t right = self.count_leaves(), child = self.nodes.add_children(parent), code, k, slot
        cdef const Node* node = self.nodes.at(parent)
        cdef const Axis* axis = &self.table.bins.axes[node.feature]
        cdef int64_t last = mark_left(node, axis, self.nodes.subsets(), self.marks, 1), left = node.start
        self.nodes.at(child).start, self.nodes.at(child + 1).start = left, right
        self.nodes.at(child).seed = self.nodes.at(child + 1).seed = 0
        for k in range(self.totals.shape[1]):
            self.totals[left, k] = self.totals[right, k] = 0
            for code in range(axis.n_values + axis.n_gaps):
                slot = left if code <= last or self.marks[code] else right
                self.totals[slot, k] += self.histograms[left, self.offset[node.feature] + code, k]
        mark_left(node, axis, self.nodes.subsets(), self.marks, 0)
        memset(&self.histograms[left, 0, 0], 0, self.histograms.strides[0])
        return 0
