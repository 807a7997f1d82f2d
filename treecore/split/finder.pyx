"""From one key of one node to buckets, by counting byte codes or by sorting, and on to the scan."""

from libc.math cimport copysign, fabs
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memmove, memset

from treecore.bins cimport Axis
from treecore.cpu cimport AVX2, PORTABLE, Only, avx2, lowest_bit
from treecore.split.criteria cimport criterion_gains, criterion_rank
from treecore.split.members cimport ABSOLUTE, ENTROPY, SQUARED
from treecore.split.room cimport make_room
from treecore.split.scan cimport PAD, Sum, Tag, plus, scan, scan_levels
from treecore.split.sorting cimport KEY_CODES, code_keys, sort_codes, sort_in_place
from treecore.split.stored cimport BY_ROW

from treecore.split.medians import Medians

cdef enum:
    FEWEST_COUNTED = 20   # rows; fewer are sorted
    COPY_STRIDE = 264
    MANY_LEVELS = 32      # a column with more pays for the noise that its levels can fit


cdef struct Filling:
    Buckets* buckets
    Levels* levels    # NULL unless the key is a category
    Py_ssize_t size


cdef inline void set_aside(Filling* f, Tag tag, Sum own) noexcept nogil:
    """Add a bucket that has no place in the order: a level, or a gap."""
    cdef Buckets* b = f.buckets
    if f.levels != NULL:
        f.levels.tag[f.size], f.levels.sum[f.size] = tag, own
        f.size += 1
    else:
        b.gap_tag[b.n_gaps], b.gap[b.n_gaps] = tag, own
        b.n_gaps += 1


cdef inline uint32_t occupied(const uint32_t* counts) noexcept nogil:
    """Which of 32 bins hold rows."""
    cdef uint32_t marks = 0, i
    for i in range(32):
        marks |= <uint32_t>(counts[i] != 0) << i
    return marks


cdef inline void count_rows(Finder self, Stripe stripe, uint32_t n_codes) noexcept nogil:
    """Sum the node's rows by code."""
    cdef const uint32_t* rows = self.members.rows
    cdef const Pair* pairs = self.members.pairs
    cdef Pair* bins = self.bins
    cdef uint32_t* counts = self.counts
    cdef Py_ssize_t i
    cdef uint32_t code
    cdef Pair pair
    # In a large node, rows take turns at four copies of the bins: a run of one code then adds four at a time.
    cdef Py_ssize_t turns = 3 if self.members.size > 8 * n_codes else 0
    for i in range(self.members.size):
        code, pair = stripe.data[rows[i] * stripe.step] + (i & turns) * COPY_STRIDE, pairs[i]
        bins[code] = Pair(bins[code].weight + pair.weight, bins[code].total + pair.total)
        counts[code] += 1
    for i in range(1, turns + 1):
        for code in range(n_codes):
            bins[code].weight += bins[i * COPY_STRIDE + code].weight
            bins[code].total += bins[i * COPY_STRIDE + code].total
            counts[code] += counts[i * COPY_STRIDE + code]
        memset(bins + i * COPY_STRIDE, 0, n_codes * sizeof(Pair))
        memset(counts + i * COPY_STRIDE, 0, n_codes * sizeof(uint32_t))


cdef inline Py_ssize_t list_codes(Finder self, uint32_t n_codes, uint8_t* found) noexcept nogil:
    """List the codes that were counted, ascending, and return their number."""
    cdef const uint32_t* counts = self.counts
    cdef Py_ssize_t i, n = 0
    cdef uint64_t marks
    cdef uint32_t code
    if self.members.size > n_codes:
        for code in range(n_codes):
            found[n] = code
            n += counts[code] != 0
        return n
    for i in range((n_codes + 63) >> 6):
        marks = occupied(counts + 64 * i) | <uint64_t>occupied(counts + 64 * i + 32) << 32
        while marks:
            found[n] = 64 * i + lowest_bit(marks)
            marks &= marks - 1
            n += 1
    return n


cdef inline void count_vectors(Finder self, Stripe stripe) noexcept nogil:
    cdef const uint32_t* rows = self.members.rows
    cdef const double* weights = self.members.weights
    cdef const int32_t* labels = self.members.labels
    cdef Py_ssize_t width = self.members.width, i, k
    cdef Only dense = self.dense, vectors = self.members.vectors
    if labels != NULL:
        for i in range(self.members.size):
            dense[stripe.data[rows[i] * stripe.step] * width + labels[i]] += weights[i]
        return
    for i in range(self.members.size):
        for k in range(width):
            dense[stripe.data[rows[i] * stripe.step] * width + k] += vectors[i * width + k]


cdef inline void fill_by_counting(Finder self, Stripe stripe, uint32_t n_codes, Filling* filling) noexcept nogil:
    cdef uint8_t found[257]
    cdef Py_ssize_t size = list_codes(self, n_codes, found), ordered = size, i, k
    cdef Py_ssize_t width = self.members.width
    cdef Buckets* b = filling.buckets
    cdef Only count = b.count, weight = b.weight, total = b.total
    cdef Tag* tags = b.tag
    cdef Pair* bins = self.bins
    cdef uint32_t* counts = self.counts
    cdef Sum running = Sum(0, 0, 0)
    cdef uint32_t code
    if not self.members.scalar:
        self.criterion.dense = self.dense
        if 8 * size > n_codes:
            memset(self.dense, 0, n_codes * width * sizeof(double))
        else:
            for k in range(width):
                for i in range(size):
                    self.dense[found[i] * width + k] = 0
        count_vectors(self, stripe)
    if filling.levels != NULL:
        ordered = 0
    while ordered and found[ordered - 1] >= b.n_values:
        ordered -= 1
    for i in range(ordered):
        code = found[i]
        running = plus(running, Sum(counts[code], bins[code].weight, bins[code].total))
        count[i], weight[i], total[i], tags[i].code = running.count, running.weight, running.total, code
        counts[code], bins[code] = 0, Pair(0, 0)
    filling.size = ordered
    for i in range(ordered, size):
        code = found[i]
        set_aside(filling, Tag(code, 0), Sum(counts[code], bins[code].weight, bins[code].total))
        counts[code], bins[code] = 0, Pair(0, 0)


cdef inline void fill_from_items(
    Finder self, const uint64_t* items, Py_ssize_t size, Py_ssize_t usual_at, Py_ssize_t more, Filling* filling
) noexcept nogil:
    """From ascending items, each one row. The one at `usual_at` stands for `more` rows besides."""
    cdef Py_ssize_t ordered = size, i, first = 0, n = 0
    cdef const Pair* pairs = self.members.pairs
    cdef Buckets* b = filling.buckets
    cdef Only counts = b.count, weights = b.weight, totals = b.total
    cdef Tag* tags = b.tag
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
        counts[n], weights[n], totals[n], tags[n] = i + 1 + more * (i >= usual_at), weight, total, Tag(code, first)
        ends = (items[i + 1] >> 32 != code) | (i + 1 == ordered)
        first = i + 1 if ends else first
        n += ends
    filling.size, own = n, Sum(0, 0, 0)
    for i in range(ordered, size):
        code = items[i] >> 32
        own.count += 1 + more * (i == usual_at)
        own.weight += pairs[<uint32_t>items[i]].weight
        own.total += pairs[<uint32_t>items[i]].total
        if i + 1 == size or items[i + 1] >> 32 != code:
            set_aside(filling, Tag(code, first), own)
            first, own = i + 1, Sum(0, 0, 0)


cdef inline void fill_by_sorting(Finder self, Filling* filling) noexcept nogil:
    cdef Py_ssize_t size = self.members.size
    fill_from_items(self, sort_codes(self.codes, size, self.items, self.items + size), size, 0, 0, filling)


cdef inline bint out_of_reach(Members members, const uint64_t* items, Py_ssize_t size, double bar) noexcept nogil:
    """Is `bar` above the gain of any split that has only some of these rows on one side?

    By Cauchy-Schwarz, that side's total**2 / weight is at most the rows' own, and of numbers those of one sign.
    """
    cdef double weight = 0, own = 0, other = 0, lean = 0, square
    cdef Py_ssize_t i, at
    cdef Pair pair
    if members.scalar and members.centred:
        for i in range(size):
            pair = members.pairs[<uint32_t>items[i]]
            square = pair.total / pair.weight * pair.total
            weight, own, lean = weight + pair.weight, own + square, lean + copysign(square, pair.total)
        own = other = (own + fabs(lean)) / 2
    elif priced(members):
        for i in range(size):
            at = <uint32_t>items[i]
            weight += members.weights[at]
            own += members.weights[at] * members.prices[members.labels[at]].own
            other += members.weights[at] * members.prices[members.labels[at]].other
    else:
        return False
    return weight < members.sum.weight and (own + other * weight / (members.sum.weight - weight)) * 1.000001 < bar


cdef inline bint priced(Members members) noexcept nogil:
    return members.labels != NULL and not members.scalar and members.criterion in (SQUARED, ENTROPY)


cdef inline bint fill_from_cells(Finder self, Py_ssize_t place, double bar, Filling* filling) noexcept nogil:
    """For a thin column: its usual code has the rest of the node. Does nothing if no gain can reach `bar`."""
    cdef Py_ssize_t size = self.members.size, n = self.stored.read(place, self.items), below = 0, i
    cdef uint32_t usual = self.table.thin.usual[place]
    cdef uint64_t* items = self.items
    cdef Sum node = self.members.sum
    cdef double weight = 0, total = 0
    self.constant = n < self.search.min_count
    if self.constant or out_of_reach(self.members, items, n, bar):
        return False
    if self.members.criterion == ABSOLUTE:  # it needs every row
        for i in range(size):
            self.codes[i] = usual
        for i in range(n):
            self.codes[<uint32_t>items[i]] = items[i] >> 32
        fill_by_sorting(self, filling)
        return True
    for i in range(n):
        weight += self.members.pairs[<uint32_t>items[i]].weight
        total += self.members.pairs[<uint32_t>items[i]].total
        below += items[i] >> 32 < usual
    if self.stored.way == BY_ROW:
        sort_in_place(items, n, items + n)
    if n < size:
        if not self.members.scalar:
            self.criterion.set_usual(usual, items, n)
        memmove(items + below + 1, items + below, (n - below) * sizeof(uint64_t))
        items[below] = <uint64_t>usual << 32 | <uint64_t>size
        self.members.pairs[size] = Pair(max(node.weight - weight, 1e-17 * node.weight), node.total - total)
    fill_from_items(self, items, n + (n < size), below, max(size - n - 1, 0), filling)
    return True


cdef inline void fill_from_stripe(Finder self, const Axis* axis, Stripe stripe, Filling* filling) noexcept nogil:
    cdef Py_ssize_t size = self.members.size, i
    cdef const uint32_t* rows = self.members.rows
    cdef uint32_t n_codes = axis.n_values + axis.n_gaps
    if n_codes <= 256 and self.members.criterion != ABSOLUTE and (
        size >= FEWEST_COUNTED or (size > 3 and axis.n_values < 64 and self.members.scalar)
    ):
        count_rows(self, stripe, n_codes)
        fill_by_counting(self, stripe, n_codes, filling)
        return
    if stripe.wide:
        for i in range(size):
            self.codes[i] = (<const uint32_t*>stripe.data)[rows[i]]
    else:
        for i in range(size):
            self.codes[i] = stripe.data[rows[i] * stripe.step]
    fill_by_sorting(self, filling)


cdef inline void fill_and_scan(
    Finder self, Py_ssize_t column, const double* keys, int direction, Split* best
) noexcept nogil:
    cdef Py_ssize_t size = self.members.size, slot
    cdef Filling filling = Filling(&self.buckets, NULL, 0)
    cdef const Axis* axis
    cdef double noise
    self.buckets.n_gaps, self.criterion.dense, self.criterion.usual_code = 0, NULL, -1
    self.criterion.bar = best.gain
    if column < 0:
        self.buckets.n_values = KEY_CODES
        code_keys(keys, size, self.codes)
        fill_by_sorting(self, &filling)
    else:
        axis, slot = &self.table.bins.axes[column], self.table.slot_of[column]
        self.buckets.n_values = axis.n_values
        filling.levels = &self.levels if axis.unordered else NULL
        if slot < self.table.n_dense:
            fill_from_stripe(self, axis, self.stripe(slot), &filling)
        elif not fill_from_cells(self, slot - self.table.n_dense, best.gain, &filling):
            return
    self.constant = filling.size + self.buckets.n_gaps < 2
    if self.constant:
        return
    if filling.levels == NULL:
        self.buckets.size = filling.size
        scan(&self.search, &self.buckets, direction, best)
        return
    noise = self.members.impurity / (self.members.scale * size) if self.buckets.n_values > MANY_LEVELS else 0
    scan_levels(&self.search, &self.levels, filling.size, &self.buckets, noise, best, self.subset)


cdef AVX2 try_key_avx2(Finder self, Py_ssize_t column, const double* keys, int direction, Split* best) noexcept nogil:
    fill_and_scan(self, column, keys, direction, best)


cdef PORTABLE try_key_portable(
    Finder self, Py_ssize_t column, const double* keys, int direction, Split* best
) noexcept nogil:
    fill_and_scan(self, column, keys, direction, best)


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
        if table.thin is not None:
            self.stored = Stored(table.thin, table.n_rows, min(1, limits.max_features / <double>table.n_columns))
        self.search.min_count, self.search.l2 = limits.min_samples_leaf, limits.l2
        self.search.criterion = <void*>self.criterion
        make_room(self.memory, &self.buckets, &self.levels, capacity)
        self.subset = <uint32_t*>self.memory.zeros(capacity, sizeof(uint32_t))
        self.codes = <uint32_t*>self.memory.zeros(capacity + PAD, sizeof(uint32_t))
        self.items = <uint64_t*>self.memory.zeros(2 * capacity + PAD, sizeof(uint64_t))
        self.bins = <Pair*>self.memory.zeros(4 * COPY_STRIDE, sizeof(Pair))
        self.counts = <uint32_t*>self.memory.zeros(4 * COPY_STRIDE, sizeof(uint32_t))
        self.dense = <double*>self.memory.zeros(256 * self.members.n_outputs, sizeof(double))

    cdef bint load(self, const uint32_t* rows, const double* weights, Py_ssize_t size) noexcept nogil:
        """Take a node's rows, and say whether there is any split to look for."""
        if not self.members.load(rows, weights, size) or size < 2 * self.search.min_count:
            return False
        if self.stored is not None:
            self.stored.load(rows, size)
            if priced(self.members):
                self.members.price_classes()
        self.search.node = self.members.sum
        self.search.gains, self.search.rank = NULL, NULL
        if not self.members.scalar:
            self.search.gains, self.search.rank = criterion_gains, criterion_rank
            self.criterion.prepare()
        return True

    cdef void try_key(self, Py_ssize_t column, const double* keys, int direction, Split* best) noexcept nogil:
        """Scan a column that has a slot or, if that is -1, one key per row. Replaces `best` if it is beaten."""
        if avx2():
            try_key_avx2(self, column, keys, direction, best)
        else:
            try_key_portable(self, column, keys, direction, best)
