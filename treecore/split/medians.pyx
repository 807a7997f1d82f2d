"""Absolute error, which does not sum. Rows leave a sorted list one by one, and its median follows them."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

from treecore.split.criteria cimport Criterion
from treecore.split.members cimport Members, Pair
from treecore.split.scan cimport PAD, Buckets, Levels, Tag
from treecore.split.sorting cimport sort_codes

cdef double ROUNDING = 1e-13

cdef enum:
    FEW_LEVELS = 6  # each subset of them costs two passes over the node's rows


cdef struct Link:
    int32_t lower, higher


cdef struct Entry:
    double weight, value


cdef struct Chain:
    # Entries 1..size ascend, between two sentinels. `below` sums the linked entries before `median`.
    Link* links
    const Entry* entries
    int32_t median
    Pair whole, below


cdef inline void shift(Pair* sums, const Entry* entry, double sign) noexcept nogil:
    sums.weight += sign * entry.weight
    sums.total += sign * entry.weight * entry.value


cdef inline double deviation(Chain* c, int32_t end) noexcept nogil:
    """Move to the weighted median, and return the sum of the absolute distances from it."""
    while 2 * c.below.weight > c.whole.weight or c.median == end:
        if c.links[c.median].lower == 0:
            break
        c.median = c.links[c.median].lower
        shift(&c.below, &c.entries[c.median], -1)
    while 2 * (c.below.weight + c.entries[c.median].weight) < c.whole.weight:
        if c.median == end or c.links[c.median].higher == end:
            break
        shift(&c.below, &c.entries[c.median], 1)
        c.median = c.links[c.median].higher
    cdef double median = c.entries[c.median].value
    return c.whole.total - 2 * c.below.total - median * (c.whole.weight - 2 * c.below.weight)


cdef inline void unlink(Chain* c, int32_t at) noexcept nogil:
    cdef Link link = c.links[at]
    shift(&c.whole, &c.entries[at], -1)
    shift(&c.below, &c.entries[at], -<double>(at < c.median))
    c.median = link.higher if at == c.median else c.median
    c.links[link.lower].higher, c.links[link.higher].lower = link.higher, link.lower


cdef class Medians(Criterion):
    """Scores the buckets of `members` by absolute error, summed over the outputs. One per thread."""

    cdef Entry* entries    # (width, size + 2)
    cdef int32_t* place    # (width, size): each position's entry
    cdef Link* links
    cdef Chain* full       # (width,): the chains with every row in them
    cdef uint32_t* codes
    cdef uint64_t* sorting
    cdef double unsplit

    def __init__(self, Members members, Py_ssize_t capacity):
        super().__init__(members, 0, 0)
        capacity += PAD
        self.entries = <Entry*>self.memory.zeros(members.width * capacity, sizeof(Entry))
        self.place = <int32_t*>self.memory.zeros(members.width * capacity, sizeof(int32_t))
        self.links = <Link*>self.memory.zeros(2 * capacity, sizeof(Link))
        self.full = <Chain*>self.memory.zeros(members.width, sizeof(Chain))
        self.codes = <uint32_t*>self.memory.zeros(capacity, sizeof(uint32_t))
        self.sorting = <uint64_t*>self.memory.zeros(2 * capacity, sizeof(uint64_t))

    cdef int prepare(self) noexcept nogil:
        cdef Py_ssize_t size = self.members.size, width = self.members.width, i, k, at
        cdef const uint64_t* order
        cdef Entry* entries
        cdef double middle
        self.unsplit = 0
        for i in range(size + 2):
            self.links[i] = Link(i - 1, i + 1)
        for k in range(width):
            for i in range(size):
                self.codes[i] = self.members.all_ranks[self.members.rows[i] * width + k]
            order = sort_codes(self.codes, size, self.sorting, self.sorting + size)
            middle = self.members.vectors[<uint32_t>order[size // 2] * width + k]
            entries = self.entries + k * (size + 2)
            entries[0] = entries[size + 1] = Entry(0, 0)
            self.full[k] = Chain(self.links, entries, 1, Pair(0, 0), Pair(0, 0))
            for i in range(size):
                at = <uint32_t>order[i]
                self.place[k * size + at] = i + 1
                entries[i + 1].weight = self.members.weights[at]
                entries[i + 1].value = self.members.vectors[at * width + k] - middle
                shift(&self.full[k].whole, &entries[i + 1], 1)
            self.unsplit += deviation(&self.full[k], size + 1)
        self.members.impurity = self.unsplit
        return 0

    cdef inline Chain whole_chain(self, Py_ssize_t output) noexcept nogil:
        """A copy to unlink rows from. It lasts until the next is made."""
        cdef Py_ssize_t size = self.members.size + 2
        cdef Chain chain = self.full[output]
        chain.links = <Link*>memcpy(self.links + size, self.links, size * sizeof(Link))
        return chain

    cdef inline void drop(self, Chain* chain, const int32_t* place, Tag tag, double count) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(tag.first, tag.first + <Py_ssize_t>count):
            unlink(chain, place[<uint32_t>self.items[i]])

    cdef void gains(self, Buckets* buckets, uint32_t gaps, int direction) noexcept nogil:
        cdef Py_ssize_t size = self.members.size, k, i, b
        cdef const int32_t* place
        cdef Chain chain
        cdef double before
        cdef int left
        for b in range(buckets.size):
            buckets.gain[b] = self.unsplit
        for k in range(self.members.width):
            place = self.place + k * size
            for left in range(2):  # each side starts whole, and loses the other side's rows
                chain = self.whole_chain(k)
                for i in range(buckets.n_gaps):
                    if <int>(gaps >> i & 1) != left:
                        self.drop(&chain, place, buckets.gap_tag[i], buckets.gap[i].count)
                for i in range(buckets.size):
                    b = buckets.size - 1 - i if left else i
                    if left:
                        buckets.gain[b] -= deviation(&chain, size + 1)
                    before = buckets.count[b - 1] if b else 0
                    self.drop(&chain, place, buckets.tag[b], buckets.count[b] - before)
                    if not left:
                        buckets.gain[b] -= deviation(&chain, size + 1)
        for b in range(buckets.size):
            buckets.gain[b] = buckets.gain[b] if buckets.gain[b] > ROUNDING * self.unsplit else 0

    cdef void rank(self, Levels* levels, Py_ssize_t size) noexcept nogil:
        """By mean rank, which lies within (-1, 1). Of a few levels, the best subset of all comes first."""
        cdef uint32_t subset, best = 0, every = (1 << min(size, <Py_ssize_t>FEW_LEVELS)) - 1
        cdef double error, least = INFINITY, lean = 0
        cdef Py_ssize_t level
        for subset in range(1, every // 2 + 1 if 2 < size <= FEW_LEVELS else 0):
            error = self.error_without(levels, subset) + self.error_without(levels, every ^ subset)
            if error < least - ROUNDING * self.unsplit:
                best, least = subset, error
        for level in range(size):
            levels.key[level] = levels.sum[level].total / levels.sum[level].weight
            lean += levels.sum[level].total if level < FEW_LEVELS and best >> level & 1 else 0
        for level in range(size if best else 0):
            levels.key[level] += (best >> level & 1) * (2 if lean > 0 else -2)

    cdef double error_without(self, const Levels* levels, uint32_t subset) noexcept nogil:
        cdef Py_ssize_t k, level, size = self.members.size
        cdef double error = 0
        cdef Chain chain
        for k in range(self.members.width):
            chain = self.whole_chain(k)
            for level in range(FEW_LEVELS):
                if subset >> level & 1:
                    self.drop(&chain, self.place + k * size, levels.tag[level], levels.sum[level].count)
            error += deviation(&chain, size + 1)
        return error
