"""The gains of the criteria whose row statistic is a vector that sums.

Each takes the left sums of a block of boundaries, laid out by coordinate, so that its loops run along the
boundaries and vectorise for any number of classes.
"""

from libc.math cimport fabs
from libc.stdint cimport int32_t

from treecore.cpu cimport AVX2, PORTABLE, Only, avx2, lowest_bit
from treecore.maths cimport logarithm, xlogx
from treecore.split.members cimport ENTROPY, POISSON, RANK_GINI, RANK_INFORMATION, SQUARED
from treecore.split.scan cimport Sum, Tag

cdef enum:
    BLOCK = 64
    STRIDE = 72  # not a power of two, at which the rows of many classes would compete for a few cache sets
    MOST_ENUMERATED = 10
    FEWEST_BOUNDED = 5  # classes; with fewer, a bound costs about as much as the gain


cdef struct Block:
    Py_ssize_t size, width    # `size` is a multiple of 4
    const double* left        # (width, STRIDE)
    const double* totals      # (width,)
    double weight
    double bar                # gains below it need not be found
    double left_weight[BLOCK]


cdef inline void squared_gains(const Block* b, Only gain) noexcept nogil:
    """sum_k (l_k W - t_k L)**2 / (L R W): Gini for classes, squared error for numbers."""
    cdef Py_ssize_t i, k
    cdef double term
    for k in range(b.width):
        for i in range(b.size & ~3):
            term = b.left[k * STRIDE + i] * b.weight - b.totals[k] * b.left_weight[i]
            gain[i] += term * term
    for i in range(b.size & ~3):
        gain[i] /= b.left_weight[i] * (b.weight - b.left_weight[i]) * b.weight


cdef inline void entropy_gains(const Block* b, Only gain, double impurity) noexcept nogil:
    cdef Py_ssize_t i, k
    for k in range(b.width):
        for i in range(b.size & ~3):
            gain[i] += xlogx(b.left[k * STRIDE + i]) + xlogx(b.totals[k] - b.left[k * STRIDE + i])
    for i in range(b.size & ~3):
        gain[i] += impurity - xlogx(b.left_weight[i]) - xlogx(b.weight - b.left_weight[i])
        gain[i] = gain[i] if gain[i] > 0 else 0


cdef inline void poisson_gains(const Block* b, Only gain) noexcept nogil:
    """A side whose sum is 0 would predict 0, at an infinite deviance for any later count: not allowed."""
    cdef Py_ssize_t i, k
    cdef double left, right, term, mean, least
    for k in range(b.width):
        mean, least = b.totals[k] / b.weight, 1e-14 * b.totals[k]
        for i in range(b.size & ~3):
            left = b.left[k * STRIDE + i]
            right = b.totals[k] - left
            term = left * logarithm(left / (mean * b.left_weight[i]))
            term += right * logarithm(right / (mean * (b.weight - b.left_weight[i])))
            gain[i] += (term if term > 0 else 0) if (left > least) & (right > least) else -1e300


cdef inline void bound_information(const Block* b, Only bound, bint rising) noexcept nogil:
    """An upper bound with one logarithm in place of one for each class, by Jensen's inequality."""
    cdef double tail[BLOCK]
    cdef double sign = -1 if rising else 1, node_tail = 0, scale, own, start
    cdef Py_ssize_t i, k
    for i in range(b.size & ~3):
        tail[i] = bound[i] = 0
    for k in range(b.width - 1, 0, -1):
        node_tail += b.totals[k]
        scale, start = b.weight / node_tail, b.totals[k] if rising else 0
        for i in range(b.size & ~3):
            own = start + sign * b.left[k * STRIDE + i]
            tail[i] += own
            bound[i] += own * scale * tail[i]
    for i in range(b.size & ~3):
        own = (b.weight if rising else 0) + sign * b.left_weight[i]
        bound[i] = tail[i] * logarithm(bound[i] / tail[i] / own) + 1e-9 * b.weight


cdef inline void information_gains(const Block* b, double* gain, bint rising) noexcept nogil:
    """`rank_gains`, on the stretch of the block where the bar can be reached."""
    cdef double bound[BLOCK]
    cdef Py_ssize_t first = 0, stop = b.size
    if b.width >= FEWEST_BOUNDED:
        bound_information(b, bound, rising)
        while first < stop and not bound[first] >= b.bar:
            first += 1
        while first < stop and not bound[stop - 1] >= b.bar:
            stop -= 1
    if first < stop:
        rank_gains(b, first & ~3, stop - (first & ~3) + 3, gain, True, rising)


cdef inline void rank_gains(
    const Block* b, Py_ssize_t first, Py_ssize_t size, Only gain, bint information, bint rising
) noexcept nogil:
    """Raise `gain` to sum_k h_k f(H_k / H, N_k / W), where h is the side that should hold the high classes.

    H_k and N_k weigh the classes from k up on that side and in the node. f is the log of the ratio for rank
    mutual information, and the difference for rank Gini.
    """
    cdef double tail[BLOCK]
    cdef double part[BLOCK]
    cdef double score[BLOCK]
    cdef double sign = -1 if rising else 1, node_tail = 0, share, own, start
    cdef Py_ssize_t i, k
    for i in range(size & ~3):
        tail[i] = score[i] = 0
        part[i] = 1 / ((b.weight if rising else 0) + sign * b.left_weight[first + i])
    for k in range(b.width - 1, 0, -1):  # the lowest class adds nothing
        node_tail += b.totals[k]
        share, start = node_tail / b.weight, b.totals[k] if rising else 0
        for i in range(size & ~3):
            own = start + sign * b.left[k * STRIDE + first + i]
            tail[i] += own
            if information:
                score[i] += own * logarithm(tail[i] * part[i] * (1 / share)) if own > 0 else 0
            else:
                score[i] += own * (tail[i] * part[i] - share)
    gain += first
    for i in range(size & ~3):
        gain[i] = score[i] if (score[i] > gain[i]) & (score[i] > 1e-12 * b.weight) else gain[i]


cdef inline void block_gains(Members members, const Block* block, int direction, double* gain) noexcept nogil:
    cdef int criterion = members.criterion, side
    cdef Py_ssize_t i
    cdef double start = -1 if criterion == RANK_INFORMATION or criterion == RANK_GINI else 0
    for i in range(block.size & ~3):
        gain[i] = start
    if criterion == SQUARED:
        squared_gains(block, gain)
    elif criterion == ENTROPY:
        entropy_gains(block, gain, members.impurity)
    elif criterion == POISSON:
        poisson_gains(block, gain)
    else:  # a key with no direction is scored both ways round
        for side in range(direction > 0, 1 + (direction >= 0)):
            if criterion == RANK_INFORMATION:
                information_gains(block, gain, side)
            else:
                rank_gains(block, 0, block.size, gain, False, side)


cdef inline void add_items(Members members, const uint64_t* items, Py_ssize_t size, double* sums) noexcept nogil:
    cdef Py_ssize_t width = members.width, i, k, at
    for i in range(size):
        at = <uint32_t>items[i]
        if members.labels != NULL:
            sums[members.labels[at]] += members.weights[at]
        else:
            for k in range(width):
                sums[k] += members.vectors[at * width + k]


cdef inline void add_bucket(Criterion self, Tag tag, double count, double* sums) noexcept nogil:
    cdef Py_ssize_t width = self.members.width, k
    if self.dense == NULL and tag.code != self.usual_code:
        add_items(self.members, self.items + tag.first, <Py_ssize_t>count, sums)
        return
    cdef const double* own = self.usual
    if self.dense != NULL:
        own = self.dense + tag.code * width
    for k in range(width):
        sums[k] += own[k]


cdef inline void start_block(Criterion self, Block* block) noexcept nogil:
    cdef Py_ssize_t k
    block.width, block.left, block.totals = self.members.width, self.left, self.members.totals
    block.weight, block.bar = self.members.sum.weight, 0
    for k in range(block.width):
        self.running[k] = 0


cdef inline void sum_block(Criterion self, const Buckets* buckets, Py_ssize_t first, Py_ssize_t size) noexcept nogil:
    """Carry the running sums through some buckets, writing them to `left` after each."""
    cdef Only running = self.running, left = self.left
    cdef const Tag* tags = buckets.tag + first
    cdef const double* dense = self.dense
    cdef Py_ssize_t width = self.members.width, i, k
    cdef double before = buckets.count[first - 1] if first else 0, own
    if dense != NULL:
        for k in range(width):
            own = running[k]
            for i in range(size):
                own += dense[tags[i].code * width + k]
                left[k * STRIDE + i] = own
            running[k] = own
        return
    for i in range(size):
        add_bucket(self, tags[i], buckets.count[first + i] - before, running)
        before = buckets.count[first + i]
        for k in range(width):
            left[k * STRIDE + i] = running[k]


cdef inline void walk(Criterion self, Buckets* buckets, uint32_t gaps, int direction) noexcept nogil:
    cdef Block block
    cdef Py_ssize_t i, first = 0, size
    cdef double base = 0
    start_block(self, &block)
    block.bar = max(self.bar, 0.0)
    for i in range(buckets.n_gaps):
        if gaps >> i & 1:
            add_bucket(self, buckets.gap_tag[i], buckets.gap[i].count, self.running)
            base += buckets.gap[i].weight
    while first < buckets.size:
        size = min(<Py_ssize_t>BLOCK, buckets.size - first)
        sum_block(self, buckets, first, size)
        block.size = (size + 3) & ~3
        for i in range(block.size):
            block.left_weight[i] = base + buckets.weight[first + i]
        block_gains(self.members, &block, direction, buckets.gain + first)
        first += size


cdef AVX2 walk_avx2(Criterion self, Buckets* buckets, uint32_t gaps, int direction) noexcept nogil:
    walk(self, buckets, gaps, direction)


cdef PORTABLE walk_portable(Criterion self, Buckets* buckets, uint32_t gaps, int direction) noexcept nogil:
    walk(self, buckets, gaps, direction)


cdef inline void level_vector(Criterion self, const Levels* levels, Py_ssize_t level, double* out) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(self.members.width):
        out[k] = 0
    add_bucket(self, levels.tag[level], levels.sum[level].count, out)


cdef inline void rank_by_trial(Criterion self, Levels* levels, Py_ssize_t size) noexcept nogil:
    """Try every subset, one level changing at a time, and put the best one's levels first."""
    cdef Block block
    cdef double gain[BLOCK]
    cdef double count[BLOCK]
    cdef double best = -1, sign
    cdef Sum side = Sum(0, 0, 0)
    cdef Py_ssize_t width = self.members.width, i, k, level, first, turn
    cdef int32_t step, winner = 0
    start_block(self, &block)
    for level in range(size):
        level_vector(self, levels, level, self.shares + level * width)
    for turn in range(((1 << (size - 1)) + BLOCK - 1) // BLOCK):
        first = turn * BLOCK
        block.size = min(<Py_ssize_t>BLOCK, 1 << (size - 1))
        for i in range(block.size):
            step = first + i
            if step:
                level = lowest_bit(step)
                sign = 1 if (step ^ (step >> 1)) >> level & 1 else -1
                side.count += sign * levels.sum[level].count
                side.weight += sign * levels.sum[level].weight
                for k in range(width):
                    self.running[k] += sign * self.shares[level * width + k]
            count[i], block.left_weight[i] = side.count, side.weight
            for k in range(width):
                self.left[k * STRIDE + i] = self.running[k]
        block_gains(self.members, &block, 0, gain)
        for i in range(block.size):
            if gain[i] > best and self.min_count <= count[i] <= self.members.size - self.min_count:
                best, winner = gain[i], first + i
    for level in range(size):
        levels.key[level] = 1 - ((winner ^ (winner >> 1)) >> level & 1)


cdef AVX2 rank_by_trial_avx2(Criterion self, Levels* levels, Py_ssize_t size) noexcept nogil:
    rank_by_trial(self, levels, size)


cdef PORTABLE rank_by_trial_portable(Criterion self, Levels* levels, Py_ssize_t size) noexcept nogil:
    rank_by_trial(self, levels, size)


cdef void rank_by_component(Criterion self, Levels* levels, Py_ssize_t size) noexcept nogil:
    """Place the levels along the first principal component of their means, found by power iteration."""
    cdef Py_ssize_t width = max(self.members.width, 1), level, k, _
    cdef double* axis = self.shares
    cdef double* turned = self.shares + width
    cdef double* own = self.running
    cdef double along, share, largest
    for k in range(width):
        axis[k] = 1 + k
    for _ in range(6):
        for k in range(width):
            turned[k] = 0
        for level in range(size):
            level_vector(self, levels, level, own)
            along, share = 0, levels.sum[level].weight / self.members.sum.weight
            for k in range(width):
                own[k] -= share * self.members.totals[k]
                along += own[k] * axis[k]
            levels.key[level] = along = along / levels.sum[level].weight
            for k in range(width):
                turned[k] += along * own[k]
        largest = 1e-300
        for k in range(width):
            largest = max(largest, fabs(turned[k]))
        for k in range(width):
            axis[k] = turned[k] / largest


cdef class Criterion:
    """Scores the buckets of `members`. One per thread.

    A category with at most `few_levels` levels in a node has every subset tried.
    """

    def __init__(self, Members members, double min_count, Py_ssize_t few_levels):
        self.memory = Scratch()
        self.members, self.min_count = members, min_count
        self.few_levels = min(few_levels, <Py_ssize_t>MOST_ENUMERATED)
        self.left = <double*>self.memory.zeros(members.n_outputs * (STRIDE + MOST_ENUMERATED + 2), sizeof(double))
        self.shares = self.left + members.n_outputs * STRIDE
        self.running = self.shares + members.n_outputs * MOST_ENUMERATED
        self.usual = self.running + members.n_outputs

    cdef int prepare(self) noexcept nogil:
        """Called once for each node, after its members are loaded."""
        return 0

    cdef void set_usual(self, uint32_t code, const uint64_t* others, Py_ssize_t size) noexcept nogil:
        """Give `code` all the node's rows but the `others`."""
        cdef Py_ssize_t k
        self.usual_code = code
        for k in range(self.members.width):
            self.usual[k] = -self.members.totals[k]
        add_items(self.members, others, size, self.usual)
        for k in range(self.members.width):
            self.usual[k] = -self.usual[k]

    cdef void gains(self, Buckets* buckets, uint32_t gaps, int direction) noexcept nogil:
        if avx2():
            walk_avx2(self, buckets, gaps, direction)
        else:
            walk_portable(self, buckets, gaps, direction)

    cdef void rank(self, Levels* levels, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t level
        cdef bint one_dimension = self.members.width <= 1 + (self.members.labels != NULL)
        if one_dimension or size == 2 or (size > self.few_levels and self.members.ordered):
            for level in range(size):
                levels.key[level] = levels.sum[level].total / levels.sum[level].weight
        elif size > self.few_levels:
            rank_by_component(self, levels, size)
        elif avx2():
            rank_by_trial_avx2(self, levels, size)
        else:
            rank_by_trial_portable(self, levels, size)
