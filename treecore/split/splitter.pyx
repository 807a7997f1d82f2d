"""The splitter for any target and any kind of key: it builds each node's buckets from the node's rows."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from treecore.codes cimport Codes, Stripe, code_at, short_between
from treecore.draws cimport draw, draw_below
from treecore.keys cimport Judge, KeySearch, Sample
from treecore.memory cimport Growing, Scratch, address
from treecore.nodes cimport Node, Nodes
from treecore.rule cimport AGGREGATE, LEAF, OBLIQUE, SUBSET
from treecore.split.finder cimport Finder
from treecore.split.room cimport draw_column, mark_left, put_back, set_rule
from treecore.split.scan cimport NO_CODE, Split, beats
from treecore.split.sorting cimport KEY_CODES, code_keys
from treecore.team cimport Team

cdef enum:
    FEWEST_SHARED = 64  # rows in the smaller child, below which the twin is not worth calling


cdef struct Note:
    # What the splitter keeps beside each node.
    uint64_t constant   # which of the first 64 columns cannot split it
    double min_weight   # of a leaf in its tree
    int64_t n_left      # the rows that its split sends left


cdef class NodeJudge(Judge):
    """Scores keys on the node that `whole` holds, or on a sample of it."""

    cdef Scratch memory
    cdef Finder whole, part
    cdef bint sampled, splittable
    cdef uint64_t seed
    cdef uint32_t* rows
    cdef double* weights
    cdef double* response

    def __init__(self, Finder whole, Finder part, Py_ssize_t capacity):
        self.memory, self.whole, self.part = Scratch(), whole, part
        self.rows = <uint32_t*>self.memory.zeros(capacity, sizeof(uint32_t))
        self.weights = <double*>self.memory.zeros(capacity, sizeof(double))
        self.response = <double*>self.memory.zeros(capacity, sizeof(double))

    cdef Sample sample(self, Py_ssize_t most) noexcept nogil:
        cdef Py_ssize_t size = self.whole.members.size, i, first, at
        self.sampled, self.splittable = most < size, True
        if not self.sampled:
            self.whole.members.leading_response(self.response)
            return Sample(size, self.whole.members.rows, self.whole.members.weights, self.response, self.seed)
        for i in range(most):  # one row from each of `most` equal runs
            first = i * size // most
            at = first + draw_below(~self.seed, i + 2, (i + 1) * size // most - first)
            self.rows[i], self.weights[i] = self.whole.members.rows[at], self.whole.members.weights[at]
            self.response[i] = 0
        self.part.search.min_count = max(1, self.whole.search.min_count * most / size)
        self.splittable = self.part.load(self.rows, self.weights, most)
        if self.splittable:
            self.part.members.leading_response(self.response)
        return Sample(most, self.rows, self.weights, self.response, self.seed)

    cdef double score(self, const double* keys, int direction) noexcept nogil:
        cdef Split best
        best.gain = 0
        if not self.sampled:
            self.whole.try_key(-1, keys, direction, &best)
        elif self.splittable:
            self.part.try_key(-1, keys, direction, &best)
        return best.gain


cdef class Splitter:
    """Grows the trees whose rows stand one after another in `rows`, with `weights` beside them.

    Both arrays are reordered in place, so that every node's rows are a run. A node is searched as it is
    made, and holds its best split ready. One per thread: several that are given the same arrays can work on
    different nodes of one tree, unless they search for aggregates.
    """

    cdef readonly Nodes nodes
    cdef Scratch memory
    cdef Codes table
    cdef Finder finder
    cdef NodeJudge judge
    cdef KeySearch sums, aggregates
    cdef uint32_t* rows
    cdef double* weights
    cdef Py_ssize_t max_depth, max_features, max_thresholds
    cdef uint64_t seed
    cdef Growing notes
    cdef double min_weight_fraction, undiscounted_rows, discount
    cdef uint32_t* column_order
    cdef uint8_t* marks
    cdef uint8_t* left           # by position
    cdef uint32_t* right_rows
    cdef double* right_weights
    cdef double* keys
    cdef double* best_keys
    cdef Splitter twin
    cdef Team team
    cdef Py_ssize_t unsearched   # the node that waits for the team, or -1

    def __init__(
        self, Codes table, statistics, limits, rows, weights, Py_ssize_t capacity,
        KeySearch sums=None, KeySearch aggregates=None,
    ):
        self.memory, self.nodes, self.table = Scratch(), Nodes(), table
        self.finder = Finder(table, statistics, limits, capacity)
        self.sums, self.aggregates = sums, aggregates
        self.max_depth, self.max_features = limits.max_depth, limits.max_features
        self.min_weight_fraction, self.undiscounted_rows = limits.min_weight_fraction, limits.undiscounted_rows
        self.notes = Growing((np.void, sizeof(Note)))
        self.max_thresholds = limits.max_thresholds
        self.rows = <uint32_t*>self.memory.hold(rows, np.uint32)
        self.weights = <double*>self.memory.hold(weights, np.float64)
        self.column_order = <uint32_t*>self.memory.hold(np.arange(table.n_columns), np.uint32)
        self.marks = <uint8_t*>self.memory.zeros(table.most_codes, 1)
        self.left = <uint8_t*>self.memory.zeros(capacity, 1)
        self.right_rows = <uint32_t*>self.memory.zeros(capacity + 1, sizeof(uint32_t))
        self.right_weights = <double*>self.memory.zeros(capacity + 1, sizeof(double))
        if sums is not None or aggregates is not None:
            self.judge = NodeJudge(self.finder, Finder(table, statistics, limits, capacity), capacity)
            self.keys = <double*>self.memory.zeros(2 * capacity, sizeof(double))
            self.best_keys = self.keys + capacity

    def pair(self, Splitter twin, Team team):
        """Have `twin` search the smaller of two siblings, on another thread of `team`. Half the capacity will do."""
        self.twin, self.team = twin, team

    def plant(self, start, seeds):
        """Make one root for each run `start[i]:start[i + 1]` of the rows. Returns their (first, last)."""
        cdef const int64_t* runs = <const int64_t*>address(start)
        cdef const uint64_t* own_seeds = <const uint64_t*>address(seeds)
        cdef Py_ssize_t n_trees = len(seeds), first = len(self.nodes), tree, root
        with nogil:
            for tree in range(n_trees):
                root = self.nodes.add_root(own_seeds[tree])
                self.place(root, runs[tree], runs[tree + 1] - runs[tree], Note(0, 0, 0))
                self.search(root)
        return first, first + n_trees

    def split(self, Py_ssize_t first, Py_ssize_t last):
        """Split each of the nodes `first:last` that holds a split. Returns their children's (first, last)."""
        cdef Py_ssize_t before = len(self.nodes), parent, child, larger
        with nogil:
            for parent in range(first, last):
                if self.nodes.at(parent).kind == LEAF:
                    continue
                child = self.add_children(parent)
                larger = self.nodes.at(child + 1).count > self.nodes.at(child).count
                if self.twin is None or self.nodes.at(child + 1 - larger).count < FEWEST_SHARED:
                    self.search(child)
                    self.search(child + 1)
                    continue
                self.unsearched, self.twin.unsearched = child + larger, self.twin.borrow(self, child + 1 - larger)
                self.team.run(search_side, <void*>self, 2, True)
                with gil:
                    if self.unsearched >= 0 or self.twin.unsearched >= 0:
                        raise MemoryError()
                    self.graft(self.twin)
        return before, len(self.nodes)

    def lend(self, Splitter other not None, parents):
        """Split `parents`, and make their children the roots of the empty `other`, which is yet to `resume`."""
        cdef Py_ssize_t child
        for parent in parents:
            child = self.add_children(parent)
            other.borrow(self, child)
            other.borrow(self, child + 1)

    def resume(self):
        """Search the nodes that were lent to it. Returns their (first, last)."""
        cdef Py_ssize_t size = len(self.nodes), root
        with nogil:
            for root in range(size):
                self.search(root)
        return 0, size

    def graft(self, Splitter other not None):
        """Take back what was lent to `other`, with all that has grown from it. `other` is left empty."""
        cdef Py_ssize_t first_sum = 0 if self.sums is None else self.sums.absorb(other.sums), i, n_roots = 0
        cdef Py_ssize_t first_subset = self.nodes.absorb_subsets(other.nodes), size = len(other.nodes), at
        while n_roots < size and other.nodes.at(n_roots).parent < 0:
            n_roots += 1
        cdef Py_ssize_t shift = len(self.nodes) - n_roots
        cdef Node node
        self.notes.extend(size - n_roots)
        for i in range(size):
            node = other.nodes.at(i)[0]
            if i < n_roots:
                at = ~node.parent
                node.parent = self.nodes.at(at).parent
            else:
                at = self.nodes.add_root(0)
                node.parent = ~other.nodes.at(node.parent).parent if node.parent < n_roots else node.parent + shift
            node.child += shift if node.child else 0
            node.feature += first_sum if node.kind == OBLIQUE else 0
            if node.kind == SUBSET:
                node.threshold += first_subset
            self.nodes.at(at)[0], self.note(at)[0] = node, other.note(i)[0]
        other.nodes.table.size = other.notes.size = 0

    def clear(self):
        """Forget every node and sum, and keep the memory for another tree."""
        self.nodes, self.notes.size = Nodes(), 0
        if self.sums is not None:
            self.sums.clear()

    def add(self, Py_ssize_t n_rows, const double[:, :] values, double[::1] scores):
        """Add the only tree's leaf `values` (nodes, 1) to the `scores` of the first `n_rows` of the rows.

        The tree has no aggregates, and its own rows come first. The others are sent down it here.
        """
        cdef int64_t[:, ::1] others = np.empty((len(self.nodes), 2), np.int64)  # start and count, by node
        cdef Py_ssize_t index, i, n_left, child
        cdef Node node
        others[0, 0], others[0, 1] = self.nodes.at(0).count, n_rows - self.nodes.at(0).count
        with nogil:
            for index in range(self.nodes.table.size):
                node = self.nodes.at(index)[0]
                if not node.child:
                    self.add_value(&node, values[index, 0], &scores[0])
                node.start, node.count = others[index, 0], others[index, 1]
                if not node.child:
                    self.add_value(&node, values[index, 0], &scores[0])
                    continue
                if node.kind == OBLIQUE:
                    self.sums.fill(node.feature, self.rows + node.start, node.count, self.keys)
                    for i in range(node.count):
                        self.left[i] = not self.keys[i] > node.threshold
                else:
                    if self.finder.stored is not None:
                        self.finder.stored.load(self.rows + node.start, node.count)
                    self.route_column(&node)
                n_left, child = self.partition(&node), node.child
                others[child, 0], others[child, 1] = node.start, n_left
                others[child + 1, 0], others[child + 1, 1] = node.start + n_left, node.count - n_left

    cdef inline void add_value(self, const Node* node, double value, double* scores) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(node.start, node.start + node.count):
            scores[self.rows[i]] += value

    cdef inline Note* note(self, Py_ssize_t index) noexcept nogil:
        return <Note*>self.notes.data + index

    cdef inline int place(self, Py_ssize_t index, int64_t start, int64_t count, Note note) except -1 nogil:
        """Give the first node that has none its rows and its note."""
        (<Note*>self.notes.extend(1))[0] = note
        self.nodes.at(index).start, self.nodes.at(index).count = start, count
        return 0

    cdef Py_ssize_t add_children(self, Py_ssize_t parent) except -1 nogil:
        cdef Py_ssize_t child = self.nodes.add_children(parent)
        cdef const Node* node = self.nodes.at(parent)
        cdef Note note = self.note(parent)[0]
        self.place(child, node.start, note.n_left, note)
        self.place(child + 1, node.start + note.n_left, node.count - note.n_left, note)
        return child

    cdef Py_ssize_t borrow(self, Splitter lender, Py_ssize_t index) except -1 nogil:
        """Copy a node that is not yet searched. The copy is a root, whose `parent` is `~index`."""
        cdef const Node* node = lender.nodes.at(index)
        cdef Py_ssize_t root = self.nodes.add_root(node.seed)
        self.nodes.at(root).parent, self.nodes.at(root).depth = ~index, node.depth
        self.place(root, node.start, node.count, lender.note(index)[0])
        return root

    cdef int search(self, Py_ssize_t index) except -1 nogil:
        cdef Node* node = self.nodes.at(index)
        cdef Note* note = self.note(index)
        cdef bint splittable = self.finder.load(self.rows + node.start, self.weights + node.start, node.count)
        cdef Split best
        node.weight = self.finder.members.sum.weight
        node.total = self.finder.members.mean * node.weight
        if not splittable or node.depth >= self.max_depth:
            return 0
        if node.depth == 0:
            note.min_weight = self.min_weight_fraction * (1 - 1e-12) * node.weight
        self.finder.search.min_weight = note.min_weight
        best.gain, best.direction, self.discount = -1, 0, min(1, self.undiscounted_rows / node.count)
        self.seed = node.seed ^ 0x2545F4914F6CDD1DULL
        if self.search_columns(node.seed, &note.constant, &best) and self.judge is not None:
            self.judge.depth = node.depth
            if self.sums is not None:
                self.search_keys(self.sums, OBLIQUE, node.seed, &best)
            if self.aggregates is not None:
                self.search_keys(self.aggregates, AGGREGATE, node.seed, &best)
        if best.gain < 0:
            return 0
        best.gain *= self.finder.members.scale
        set_rule(self.nodes, node, &best, self.table, self.finder.subset)
        if best.kind <= SUBSET:
            self.route_column(node)
        else:
            self.route_keys(node, &best)
        note.n_left = self.partition(node)
        if note.n_left == 0 or note.n_left == node.count:  # only an oblique sum that overflows to NaN can do this
            node.kind = LEAF
        return 0

    cdef inline bint try_key(self, Py_ssize_t column, int direction, Py_ssize_t turn, Split* best) noexcept nogil:
        """Try a column or, if that is -1, `keys`, with the draws of `turn`. Says whether it replaced `best`."""
        cdef Split own = best[0]
        cdef double bar = best.gain * (self.discount if best.direction else 1) / (self.discount if direction else 1)
        own.gain = bar
        self.finder.search.n_drawn, self.finder.search.seed = self.max_thresholds, draw(self.seed, turn)
        self.finder.try_key(column, self.keys, direction, &own)
        self.finder.search.n_drawn = 0  # the judge tries every boundary
        if own.gain == bar:
            return False
        best[0], best.feature = own, column
        return True

    cdef bint search_columns(self, uint64_t seed, uint64_t* constant, Split* best) noexcept nogil:
        """Try `max_features` columns, and more until one can split. Says whether a key could do better."""
        cdef double ceiling = self.finder.members.ceiling() / self.finder.members.scale
        cdef uint32_t size = self.table.n_columns, drawn = 0, column
        cdef bint unbeatable = False, thin = self.table.thin is not None
        while drawn < size and not unbeatable and (drawn < self.max_features or best.gain < 0):
            column = draw_column(self.column_order, size, seed, drawn)
            drawn += 1
            if column < 64 and constant[0] >> column & 1 or thin and self.finder.hopeless(column):
                continue
            self.try_key(column, self.table.directions[column], column, best)
            if column < 64:
                constant[0] |= <uint64_t>self.finder.constant << column
            unbeatable = best.gain >= 0 and not beats(ceiling, best.gain)
        put_back(self.column_order, drawn)
        return not unbeatable

    cdef int search_keys(self, KeySearch keys, uint8_t kind, uint64_t seed, Split* best) except -1 nogil:
        cdef int which, direction, winner = -1
        self.judge.seed = seed + kind
        for which in range(keys.propose(self.judge)):
            keys.fill(keys.candidate(which, &direction), self.finder.members.rows, self.finder.members.size, self.keys)
            if self.try_key(-1, direction, -2 * which - kind, best):
                winner, best.kind = which, kind
                self.keys, self.best_keys = self.best_keys, self.keys
        cdef Py_ssize_t rule = keys.keep(winner)
        if winner >= 0:
            best.feature = rule
        return 0

    cdef void route_column(self, const Node* node) noexcept nogil:
        cdef Py_ssize_t slot = self.table.slot_of[node.feature], i, size = node.count
        cdef const uint32_t* rows = self.rows + node.start
        cdef uint64_t* items = self.finder.items
        cdef uint8_t* marks = self.marks
        cdef uint8_t* left = self.left
        cdef int64_t last = mark_left(node, self.table.axis(slot), self.nodes.subsets(), marks, 1), code
        cdef Stripe stripe
        if slot < self.table.n_dense:
            stripe = self.finder.stripe(slot)
            for i in range(size):
                code = code_at(&stripe, rows[i])
                left[i] = (code <= last) | marks[code]
        else:
            code = self.table.thin.usual[slot - self.table.n_dense]
            memset(left, (code <= last) | marks[code], size)
            for i in range(self.finder.stored.read(slot - self.table.n_dense, items)):
                code = items[i] >> 32
                left[<uint32_t>items[i]] = (code <= last) | marks[code]
        mark_left(node, self.table.axis(slot), self.nodes.subsets(), marks, 0)

    cdef void route_keys(self, Node* node, const Split* best) noexcept nogil:
        cdef const double* keys = self.best_keys
        cdef uint32_t* codes = self.finder.codes
        cdef double low = -INFINITY, high = INFINITY
        cdef Py_ssize_t i
        code_keys(keys, node.count, codes)
        for i in range(node.count):
            low = max(low, keys[i] if codes[i] == best.below else low)
            high = min(high, keys[i] if codes[i] == best.above else high)
        if best.above != NO_CODE:
            node.threshold = short_between(low, high)
        if node.kind == OBLIQUE:
            node.gaps = 1
        for i in range(node.count):
            self.left[i] = node.gaps if codes[i] == KEY_CODES else codes[i] <= best.below

    cdef Py_ssize_t partition(self, const Node* node) noexcept nogil:
        """Stably, so that each child's rows ascend. Counts the rows on the left."""
        cdef uint32_t* rows = self.rows + node.start
        cdef double* weights = self.weights + node.start
        cdef uint32_t* right_rows = self.right_rows
        cdef double* right_weights = self.right_weights
        cdef const uint8_t* left = self.left
        cdef Py_ssize_t i, n_left = 0, size = node.count
        for i in range(size):
            rows[n_left] = right_rows[i - n_left] = rows[i]
            weights[n_left] = right_weights[i - n_left] = weights[i]
            n_left += left[i]
        memcpy(rows + n_left, right_rows, (size - n_left) * sizeof(uint32_t))
        memcpy(weights + n_left, right_weights, (size - n_left) * sizeof(double))
        return n_left


cdef void search_side(void* splitter, Py_ssize_t side, int _thread) noexcept nogil:
    """A search that runs out of memory leaves `unsearched` as it is."""
    cdef void* own = <void*>(<Splitter>splitter).twin if side else splitter
    (<Splitter>own).search((<Splitter>own).unsearched)
    (<Splitter>own).unsearched = -1
