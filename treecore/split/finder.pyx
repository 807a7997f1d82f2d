"""From one key of one node to buckets, by counting byte codes or by sorting, and on to the scan."""

from libc.string cimport memset

from treecore.bins cimport Axis
from treecore.cpu cimport AVX2, PORTABLE, avx2, lowest_bit
from treecore.split.members cimport ABSOLUTE
from treecore.split.room cimport make_room
from treecore.split.scan cimport PAD, Sum, Tag, scan, scan_levels
from treecore.split.sorting cimport KEY_CODES, code_keys, sort_codes

from treecore.split.medians import Medians

cdef enum:
    FEWEST_COUNTED = 20   # rows; fewer are sorted
    FEWEST_UNMARKED = 400  # rows; fewer mark their bins, so that only those are visited
    MANY_LEVELS = 32      # a column with more pays for the noise that its levels can fit


cdef void criterion_gains(void* criterion, Buckets* buckets, uint32_t gaps, int direction) noexcept nogil:
    (<Criterion>criterion).gains(buckets, gaps, direction)


cdef void criterion_rank(void* criterion, Levels* levels, Py_ssize_t size) noexcept nogil:
    (<Criterion>criterion).rank(levels, size)


cdef struct Filling:
    # Buckets as they are appended, in the order of their codes.
    Buckets* buckets
    Levels* levels    # NULL unless the key is a category
    Py_ssize_t size
    Sum running


cdef inline void append(Filling* f, Tag tag, Sum own) noexcept nogil:
    cdef Buckets* b = f.buckets
    if f.levels != NULL:
        f.levels.tag[f.size], f.levels.sum[f.size] = tag, own
        f.size += 1
    elif tag.code >= b.n_values:
        b.gap_tag[b.n_gaps], b.gap[b.n_gaps] = tag, own
        b.n_gaps += 1
    else:
        f.running.count += own.count
        f.running.weight += own.weight
        f.running.total += own.total
        b.count[f.size], b.weight[f.size], b.total[f.size] = f.running.count, f.running.weight, f.running.total
        b.tag[f.size] = tag
        f.size += 1


cdef inline void fill_by_counting(Finder self, Stripe stripe, uint32_t n_codes, Filling* filling) noexcept nogil:
    cdef const uint32_t* rows = self.members.rows
    cdef const Pair* pairs = self.members.pairs
    cdef Pair* bins = self.bins
    cdef uint32_t* counts = self.counts
    cdef Py_ssize_t size = self.members.size, i, word
    cdef uint64_t marks[4]
    cdef uint64_t left
    cdef uint32_t code
    cdef Pair pair
    cdef bint marked = size < FEWEST_UNMARKED and size < 4 * n_codes
    memset(marks, 0, sizeof(marks))
    if marked:
        for i in range(size):
            code, pair = stripe.data[rows[i] * stripe.step], pairs[i]
            bins[code] = Pair(bins[code].weight + pair.weight, bins[code].total + pair.total)
            counts[code] += 1
            marks[code >> 6] |= 1ULL << (code & 63)
    else:
        for i in range(size):
            code, pair = stripe.data[rows[i] * stripe.step], pairs[i]
            bins[code] = Pair(bins[code].weight + pair.weight, bins[code].total + pair.total)
            counts[code] += 1
        for i in range(n_codes):
            marks[i >> 6] |= <uint64_t>(counts[i] != 0) << (i & 63)
    for word in range((n_codes + 63) >> 6):
        left = marks[word]
        while left:
            code = word * 64 + lowest_bit(left)
            left &= left - 1
            append(filling, Tag(code, 0), Sum(counts[code], bins[code].weight, bins[code].total))
            counts[code], bins[code] = 0, Pair(0, 0)


cdef inline void count_vectors(Finder self, Stripe stripe, uint32_t n_codes) noexcept nogil:
    cdef const uint32_t* rows = self.members.rows
    cdef Py_ssize_t width = self.members.width, i, k
    cdef double* dense = <double*>memset(self.dense, 0, n_codes * width * sizeof(double))
    cdef double* sums
    if self.members.labels != NULL:
        for i in range(self.members.size):
            dense[stripe.data[rows[i] * stripe.step] * width + self.members.labels[i]] += self.members.weights[i]
        return
    for i in range(self.members.size):
        sums = dense + stripe.data[rows[i] * stripe.step] * width
        for k in range(width):
            sums[k] += self.members.vectors[i * width + k]


cdef inline void fill_by_sorting(Finder self, Filling* filling) noexcept nogil:
    cdef Py_ssize_t size = self.members.size, ordered = size, i, first = 0, n = 0
    cdef const uint64_t* items = sort_codes(self.codes, size, self.items, self.items + size)
    cdef const Pair* pairs = self.members.pairs
    cdef Buckets* b = filling.buckets
    cdef double weight = 0, total = 0
    cdef uint32_t code
    cdef bint ends
    cdef Sum own
    self.criterion.items = items
    if filling.levels != NULL:
        ordered = 0
    while ordered and items[ordered - 1] >> 32 >= b.n_values:
        ordered -= 1
    for i in range(ordered):  # ties write over one another, which takes no branch
        code = items[i] >> 32
        weight += pairs[<uint32_t>items[i]].weight
        total += pairs[<uint32_t>items[i]].total
        b.count[n], b.weight[n], b.total[n], b.tag[n] = i + 1, weight, total, Tag(code, first)
        ends = (items[i + 1] >> 32 != code) | (i + 1 == ordered)
        first = i + 1 if ends else first
        n += ends
    filling.size, own = n, Sum(0, 0, 0)
    for i in range(ordered, size):
        code = items[i] >> 32
        own.count += 1
        own.weight += pairs[<uint32_t>items[i]].weight
        own.total += pairs[<uint32_t>items[i]].total
        if i + 1 == size or items[i + 1] >> 32 != code:
            append(filling, Tag(code, first), own)
            first, own = i + 1, Sum(0, 0, 0)


cdef inline void try_key(Finder self, Py_ssize_t column, const double* keys, int direction, Split* best) noexcept nogil:
    cdef Py_ssize_t size = self.members.size, i
    cdef const uint32_t* rows = self.members.rows
    cdef Filling filling = Filling(&self.buckets, NULL, 0, Sum(0, 0, 0))
    cdef const Axis* axis
    cdef Stripe stripe
    cdef bint counted = False
    cdef double noise
    self.buckets.n_gaps, self.criterion.dense = 0, NULL
    if column < 0:
        self.buckets.n_values = KEY_CODES
        code_keys(keys, size, self.codes)
    else:
        axis, stripe = &self.table.bins.axes[column], self.stripe(column)
        self.buckets.n_values = axis.n_values
        filling.levels = &self.levels if axis.unordered else NULL
        counted = not stripe.wide and self.members.criterion != ABSOLUTE and size >= (
            FEWEST_COUNTED if self.members.scalar else 2 * axis.n_values
        )
        if counted:
            fill_by_counting(self, stripe, axis.n_values + axis.n_gaps, &filling)
            if not self.members.scalar:
                count_vectors(self, stripe, axis.n_values + axis.n_gaps)
                self.criterion.dense = self.dense
        elif stripe.wide:
            for i in range(size):
                self.codes[i] = (<const uint32_t*>stripe.data)[rows[i]]
        else:
            for i in range(size):
                self.codes[i] = stripe.data[rows[i] * stripe.step]
    if not counted:
        fill_by_sorting(self, &filling)
    if filling.levels == NULL:
        self.buckets.size = filling.size
        if filling.size + self.buckets.n_gaps > 1:
            scan(&self.search, &self.buckets, direction, best)
        return
    noise = self.members.impurity / (self.members.scale * size) if self.buckets.n_values > MANY_LEVELS else 0
    scan_levels(&self.search, &self.levels, filling.size, &self.buckets, noise, best, self.subset)


cdef AVX2 try_key_avx2(Finder self, Py_ssize_t column, const double* keys, int direction, Split* best) noexcept nogil:
    try_key(self, column, keys, direction, best)


cdef PORTABLE try_key_portable(
    Finder self, Py_ssize_t column, const double* keys, int direction, Split* best
) noexcept nogil:
    try_key(self, column, keys, direction, best)


cdef class Finder:
    """Finds the best split on one key at a time, for nodes of up to `capacity` rows. One per thread.

    Gains are on the scale of the node's `pairs`: times `members.scale`, they are the criterion's.
    """

    def __init__(self, Codes table, statistics, limits, Py_ssize_t capacity):
        self.memory, self.table = Scratch(), table
        self.members = Members(statistics, capacity, limits.l2 == 0)
        if self.members.criterion == ABSOLUTE:
            self.criterion = Medians(self.members, capacity)
        else:
            every_column = limits.max_features >= table.n_columns
            self.criterion = Criterion(self.members, limits.min_samples_leaf, 10 if every_column else 5)
        self.search.min_count, self.search.l2 = limits.min_samples_leaf, limits.l2
        self.search.criterion = <void*>self.criterion
        make_room(self.memory, &self.buckets, &self.levels, capacity)
        self.subset = <uint32_t*>self.memory.zeros(capacity, sizeof(uint32_t))
        self.codes = <uint32_t*>self.memory.zeros(capacity + PAD, sizeof(uint32_t))
        self.items = <uint64_t*>self.memory.zeros(2 * capacity + PAD, sizeof(uint64_t))
        self.bins = <Pair*>self.memory.zeros(256, sizeof(Pair))
        self.counts = <uint32_t*>self.memory.zeros(256, sizeof(uint32_t))
        self.dense = <double*>self.memory.zeros(256 * self.members.n_outputs, sizeof(double))

    cdef bint load(self, const uint32_t* rows, const double* weights, Py_ssize_t size) noexcept nogil:
        """Take a node's rows, and say whether there is any split to look for."""
        if not self.members.load(rows, weights, size) or size < 2 * self.search.min_count:
            return False
        self.search.node = self.members.sum
        self.search.gains, self.search.rank = NULL, NULL
        if not self.members.scalar:
            self.search.gains, self.search.rank = criterion_gains, criterion_rank
            self.criterion.prepare()
        return True

    cdef void try_key(self, Py_ssize_t column, const double* keys, int direction, Split* best) noexcept nogil:
        """Scan a column or, if that is -1, one key per row. Replaces `best` if it is beaten."""
        if avx2():
            try_key_avx2(self, column, keys, direction, best)
        else:
            try_key_portable(self, column, keys, direction, best)
