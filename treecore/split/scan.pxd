# The one scan. Whatever the key and the target, a node's rows arrive as buckets, and the scan alone decides
# on ties, gaps, minimum sizes and direction. All of it is inline, to be compiled into each caller's loop.
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from treecore.cpu cimport Only
from treecore.draws cimport draw_uniform
from treecore.maths cimport from_word, to_word
from treecore.rule cimport MOST_GAPS, SUBSET, THRESHOLD
from treecore.split.sorting cimport code_keys, sort_codes


cdef enum:
    PAD = 8  # spare entries that every bucket array has past its end
    NO_CODE = 0x7FFFFFFF


cdef struct Sum:
    double count, weight, total


cdef struct Tag:
    uint32_t code
    uint32_t first   # where a criterion finds the bucket's rows


cdef struct Buckets:
    # `size` buckets in scan order, as running sums, then the gap buckets that hold rows.
    Py_ssize_t size
    double* count
    double* weight
    double* total
    Tag* tag
    int n_gaps
    Sum gap[MOST_GAPS]
    Tag gap_tag[MOST_GAPS]
    uint32_t n_values   # the first gap code
    double* gain        # scratch, like the rest


cdef struct Levels:
    # Scratch for putting a category's buckets in order. `sum` and `tag` hold them on entry, one by one.
    Sum* sum
    Tag* tag
    double* key
    uint32_t* codes
    uint64_t* items
    uint64_t* spare


cdef struct Search:
    # What holds for every key of one node.
    Sum node
    double min_count, min_weight, l2
    # If not 0, only this many boundaries of an ordered key are tried, drawn with `seed`.
    Py_ssize_t n_drawn
    uint64_t seed
    # A criterion that is more than (sum of responses)**2 / weight brings these; otherwise they are NULL.
    # `gains` writes the gain after each bucket, with the gap buckets in a bit mask on the left as well.
    # `rank` writes the key by which each level is put in order.
    void* criterion
    void (*gains)(void* criterion, Buckets* buckets, uint32_t gaps, int direction) noexcept nogil
    void (*rank)(void* criterion, Levels* levels, Py_ssize_t size) noexcept nogil


cdef struct Split:
    double gain
    Sum left
    int32_t feature
    uint32_t below, above   # the codes on either side; above is NO_CODE if only gaps go right
    uint32_t n_levels       # a subset's size; the caller keeps its levels
    uint16_t gaps
    uint8_t kind
    int8_t direction


cdef inline Sum plus(Sum a, Sum b) noexcept nogil:
    return Sum(a.count + b.count, a.weight + b.weight, a.total + b.total)


cdef inline Sum minus(Sum a, Sum b) noexcept nogil:
    return Sum(a.count - b.count, a.weight - b.weight, a.total - b.total)


cdef inline bint beats(double gain, double best) noexcept nogil:
    """Gains within rounding of each other are a tie, which the first one wins."""
    return gain >= 0 and gain > best * (1 + 1e-11)


cdef struct Bounds:
    # A `Search`, seen from the running sums of the buckets alone.
    double fewest, most, lightest, heaviest
    double left_weight, left_total, right_weight, right_total
    double both_weights, shrinkage, direction


cdef inline double checked_gain(
    const Bounds* b, double count, double weight, double total, double given, bint is_given
) noexcept nogil:
    """The gain of one boundary, or -1 if it is not allowed.

    tl**2 / wl + tr**2 / wr - (tl + tr)**2 / w is written in terms of the difference between the two means,
    so that a large mean that they share cancels exactly.
    """
    cdef double wl = b.left_weight + weight, wr = b.right_weight - weight
    cdef double rise = (b.right_total - total) * wl - (b.left_total + total) * wr
    cdef double gain = given if is_given else rise * rise / (wl * wr * b.both_weights) - b.shrinkage
    if not is_given:
        gain = gain if gain > 0 else 0
    return gain if (
        (count >= b.fewest) & (count <= b.most) & (weight > b.lightest) & (weight < b.heaviest)
        & (rise * b.direction >= 0)
    ) else -1


cdef inline double top_gain(
    Bounds bounds, const Buckets* buckets, Py_ssize_t first, Py_ssize_t stop, bint is_given
) noexcept nogil:
    """Check the boundaries `first:stop`. Non-negative doubles order as integers, which vectorises."""
    cdef Only count = buckets.count + first, weight = buckets.weight + first, total = buckets.total + first
    cdef Only gains = buckets.gain + first
    cdef int64_t top = <int64_t>to_word(-1), word
    cdef Py_ssize_t i
    for i in range(((stop - first + 3) >> 2) * 4):
        gains[i] = checked_gain(&bounds, count[i], weight[i], total[i], gains[i], is_given)
        word = <int64_t>to_word(gains[i])
        top = word if word > top else top
    return from_word(top)


cdef inline Py_ssize_t holding(const Buckets* buckets, double rank) noexcept nogil:
    """The bucket that holds the row of some rank, counted from 1."""
    cdef Py_ssize_t at = 0, half, size = buckets.size
    while size > 1:
        half = size >> 1
        at += half if buckets.count[at + half - 1] < rank else 0
        size -= half
    return at


cdef inline Py_ssize_t draw_boundary(const Search* search, const Bounds* bounds, Buckets* buckets) noexcept nogil:
    """Check one random boundary in each of `n_drawn` equal parts of the occupied buckets, and return the best."""
    cdef Py_ssize_t low = holding(buckets, 1), high = holding(buckets, buckets.count[buckets.size - 1])
    cdef Py_ssize_t n_drawn = min(search.n_drawn, max(high - low, 1)), part, start, stop, at, best = low
    cdef double top = -1, gain
    for part in range(n_drawn):
        start = low + part * (high - low) // n_drawn
        stop = low + (part + 1) * (high - low) // n_drawn
        at = start + <Py_ssize_t>(draw_uniform(search.seed, part) * (stop - start))
        gain = checked_gain(
            bounds, buckets.count[at], buckets.weight[at], buckets.total[at], buckets.gain[at], search.gains != NULL
        )
        if beats(gain, top):
            best, top = at, gain
    buckets.gain[best] = top
    return best


cdef inline double scan_side(
    const Search* search, Buckets* buckets, uint32_t gaps, int direction, Split* best
) noexcept nogil:
    """Scan with the gap buckets in the mask on the left. Returns the top gain; records it if it beats `best`."""
    cdef Sum base = Sum(0, 0, 0), node = search.node
    cdef Py_ssize_t i, j, last = buckets.size - 1, first = 0, stop = buckets.size
    cdef bint is_given = search.gains != NULL
    cdef double top, apart, least_weight = max(search.min_weight, 1e-14 * node.weight)
    cdef double both = node.weight + 2 * search.l2
    cdef uint16_t seen = 0, left = 0
    for i in range(buckets.n_gaps):
        seen |= 1 << (buckets.gap_tag[i].code - buckets.n_values)
        if gaps >> i & 1:
            base = plus(base, buckets.gap[i])
            left |= 1 << (buckets.gap_tag[i].code - buckets.n_values)
    cdef Bounds bounds = Bounds(
        max(search.min_count - base.count, 1), node.count - search.min_count - base.count,
        least_weight - base.weight, node.weight - least_weight - base.weight,
        base.weight + search.l2, base.total, node.weight - base.weight + search.l2, node.total - base.total,
        both, node.total * node.total * search.l2 / ((both - search.l2) * both) if search.l2 else 0, 0,
    )
    if is_given:
        search.gains(search.criterion, buckets, gaps, direction)
    # Parting the values from the gaps has no direction.
    apart = -1 if buckets.n_gaps == 0 else checked_gain(
        &bounds, buckets.count[last], buckets.weight[last], buckets.total[last], buckets.gain[last], is_given
    )
    bounds.direction = direction
    if search.n_drawn:
        first = draw_boundary(search, &bounds, buckets)
        top, stop = buckets.gain[first], first + 1
    else:
        for i in range(1, (last >> 4) + 1 if search.min_count > 1 else 0):  # skip ends that leave too few rows
            first += 16 * (buckets.count[16 * i - 1] < bounds.fewest)
            stop -= 16 * (buckets.count[last + 1 - 16 * i] > bounds.most)
        if is_given:
            top = top_gain(bounds, buckets, first, stop, True)
        else:
            top = top_gain(bounds, buckets, first, stop, False)
    buckets.gain[last] = apart
    top = max(top, apart)
    if not beats(top, best.gain):
        return top
    i = first
    while i < stop and beats(top, buckets.gain[i]):
        i += 1
    i = i if i < stop else last
    j = i + 1
    while j <= last and buckets.count[j] == buckets.count[i]:  # histograms keep their empty buckets
        j += 1
    best.gain, best.kind, best.n_levels = top, THRESHOLD, i + 1
    best.left = plus(base, Sum(buckets.count[i], buckets.weight[i], buckets.total[i]))
    best.below = buckets.tag[i].code
    best.above = buckets.tag[j].code if j <= last else NO_CODE
    best.direction = direction if j <= last else 0
    # A kind of gap that the node never saw follows the heavier side, or the other gaps if they stand alone.
    best.gaps = left | (~seen if j <= last and 2 * best.left.weight > node.weight else 0)
    return top


cdef inline double scan(const Search* search, Buckets* buckets, int direction, Split* best) noexcept nogil:
    """Scan ordered buckets with the gaps on either side. Returns the top gain, or -1 if no split is allowed."""
    cdef int n = buckets.n_gaps, i, j
    cdef uint32_t every = (1 << n) - 1, lowest
    cdef double top = -1
    if buckets.size == 0:
        return -1
    for i in range(4):
        buckets.count[buckets.size + i] = INFINITY
    # With several kinds of gap, those that go left are the lowest few by mean, or the highest few.
    for i in range(1, n):
        j = i
        while j and buckets.gap[j].total * buckets.gap[j - 1].weight < (
            buckets.gap[j - 1].total * buckets.gap[j].weight
        ):
            buckets.gap[j], buckets.gap[j - 1] = buckets.gap[j - 1], buckets.gap[j]
            buckets.gap_tag[j], buckets.gap_tag[j - 1] = buckets.gap_tag[j - 1], buckets.gap_tag[j]
            j -= 1
    for i in range(max(1, 2 * n)):
        lowest = (1 << (i >> 1)) - 1
        top = max(top, scan_side(search, buckets, every ^ lowest if i & 1 else lowest, direction, best))
    return top


cdef inline double rank_by_mean(Levels* levels, Py_ssize_t size, Sum node) noexcept nogil:
    """Write the levels' keys, and return a ceiling on the gain of any subset.

    About the node's mean, a side's total t is at most half of all the magnitudes, and by Cauchy-Schwarz its
    weight is at least t**2 over the squares of its sign.
    """
    cdef double mean = node.total / node.weight, magnitude = 0, squares = 0, lean = 0, away, total
    cdef Py_ssize_t i
    for i in range(size):
        levels.key[i] = levels.sum[i].total / levels.sum[i].weight
        away = levels.key[i] - mean
        total = fabs(away) * levels.sum[i].weight
        magnitude += total
        squares += total * fabs(away)
        lean += total * away
    cdef double most = (squares + fabs(lean)) / 2, least = (squares - fabs(lean)) / 2
    cdef double reach = magnitude * magnitude / (4 * node.weight)
    if not least > reach:
        return squares
    return min(squares, max(most / (1 - reach / most), least / (1 - reach / least)))


cdef inline double scan_levels(
    const Search* search, Levels* levels, Py_ssize_t size, Buckets* buckets, double noise, Split* best,
    uint32_t* subset,
) noexcept nogil:
    """Scan a category, whose gap is one more level. A winner's levels are written to `subset`, ascending.

    Each level can fit some noise, so the gain is reduced by `noise` per level, though never to nothing.
    Where noise explains it all and `best` is out of reach, the levels are not sorted, and a ceiling is returned.
    The lighter side goes left: levels that the node never saw then follow the heavier one.
    """
    cdef Sum running = Sum(0, 0, 0)
    cdef Search every_boundary = search[0]
    cdef Split found
    cdef Py_ssize_t i, at, first = 0, last
    cdef double gain, remnant = 1e-9
    if size < 2:
        return -1
    if search.rank != NULL:
        search.rank(search.criterion, levels, size)
    else:
        gain = rank_by_mean(levels, size, search.node)
        if gain < noise * (size - 1) and not beats(remnant * gain, best.gain):
            return remnant * gain
    code_keys(levels.key, size, levels.codes)
    cdef uint64_t* order = sort_codes(levels.codes, size, levels.items, levels.spare)
    for i in range(size):
        at = <uint32_t>order[i]
        running = plus(running, levels.sum[at])
        buckets.count[i], buckets.weight[i], buckets.total[i] = running.count, running.weight, running.total
        buckets.tag[i] = levels.tag[at]
    buckets.size, buckets.n_gaps, found.gain = size, 0, -1
    every_boundary.n_drawn = 0
    if scan(&every_boundary, buckets, 0, &found) < 0:
        return -1
    gain = max(found.gain - noise * (size - 1), remnant * found.gain)
    if not beats(gain, best.gain):
        return gain
    last = found.n_levels
    if 2 * found.left.weight > search.node.weight:
        first, last, found.left = last, size, minus(search.node, found.left)
    found.gain, found.kind, found.gaps, found.n_levels = gain, SUBSET, 0, 0
    for i in range(size):
        levels.codes[<uint32_t>order[i]] = first <= i < last
    for i in range(size):
        if levels.codes[i] and levels.tag[i].code == buckets.n_values:
            found.gaps = 1
        elif levels.codes[i]:
            subset[found.n_levels] = levels.tag[i].code
            found.n_levels += 1
    best[0] = found
    return gain
