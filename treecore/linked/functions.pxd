# The aggregate functions over values with no gaps. treecore_py/linked/view.py defines each.
from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from treecore.cpu cimport leading_zeros
from treecore.draws cimport draw_below
from treecore.exact cimport exact_sum
from treecore.few cimport FEW, LANES, sort_values
from treecore.linked.rules cimport DEVIATION, DISTINCT, LOWER_QUARTILE, MAXIMUM, MEAN, MINIMUM, SUM
from treecore.maths cimport from_word, to_word


cdef enum:
    SPARE_PER_VALUE = 4
    MANY = 4096  # values, which are worth a sample for the pivot and a first try with a small hash table


cdef struct Values:
    # What one parent row selected. Functions that are asked of it in turn share its sum and its order.
    double* items  # with room for LANES more
    double* spare  # SPARE_PER_VALUE times as long
    Py_ssize_t size
    bint summed, ascending
    double total


cdef inline double summarise(int function, Values* values) noexcept nogil:
    """Adding 0 turns -0 into 0."""
    cdef Py_ssize_t size = values.size
    if size == 0:
        return 0 if function == SUM or function == DISTINCT else NAN
    if function == MINIMUM:
        return (values.items[0] if values.ascending else lowest(values.items, size, INFINITY)) + 0.0
    if function == MAXIMUM:
        return (values.items[size - 1] if values.ascending else highest(values.items, size)) + 0.0
    if function <= DEVIATION:
        if not values.summed:
            values.summed, values.total = True, padded_sum(values.items, size)
        if function == SUM:
            return values.total
        return values.total / size if function == MEAN else deviation(values, values.total / size)
    if size <= FEW and not values.ascending:
        sort_values(values.items, size)
        values.ascending = True
    if function == DISTINCT:
        return count_runs(values.items, size) if values.ascending else count_hashed(values)
    return quartile(values, function - LOWER_QUARTILE + 1) + 0.0


cdef inline double padded_sum(double* values, Py_ssize_t size) noexcept nogil:
    """`exact_sum`, for values with room after them. Each is cut into two whole multiples of powers of two.

    The powers leave room for the carries, so both sums are exact, and being integers they vectorise.
    """
    if size < LANES:
        return exact_sum(values, size)
    cdef Py_ssize_t i, padded = (size + LANES - 1) & -LANES
    cdef int32_t exponent = 0
    for i in range(LANES):
        values[size + i] = 0
    for i in range(padded):
        exponent = max(exponent, <int32_t>(to_word(values[i]) >> 52) & 0x7FF)
    if not 200 < exponent < 1900:  # a step below could underflow or overflow
        return exact_sum(values, size)
    cdef uint64_t room = 64 - leading_zeros(size), coarse = exponent + 1 + room, fine = coarse - 53 + room
    # Adding 1.5 times a power of two rounds a smaller number to a multiple of that power's last bit.
    cdef uint64_t upper = coarse << 52 | 1ULL << 51, lower = fine << 52 | 1ULL << 51
    cdef uint64_t high = 0, low = 0, lost = 0
    cdef double rounded, rest
    for i in range(padded):
        rounded = values[i] + from_word(upper)
        high += to_word(rounded)
        rest = values[i] - (rounded - from_word(upper))
        rounded = rest + from_word(lower)
        low += to_word(rounded)
        lost |= to_word(rest - (rounded - from_word(lower)))
    if lost << 1:
        return exact_sum(values, size)
    rest = <int64_t>(low - padded * lower) * from_word((fine - 52) << 52)
    return <int64_t>(high - padded * upper) * from_word((coarse - 52) << 52) + rest


cdef inline double lowest(const double* values, Py_ssize_t size, double least) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        least = least if least < values[i] else values[i]
    return least


cdef inline double highest(const double* values, Py_ssize_t size) noexcept nogil:
    cdef double most = -INFINITY
    cdef Py_ssize_t i
    for i in range(size):
        most = most if most > values[i] else values[i]
    return most


cdef inline double deviation(const Values* values, double mean) noexcept nogil:
    cdef const double* items = values.items
    cdef double* squares = values.spare
    cdef Py_ssize_t i = 1, size = values.size
    while i < size and items[i] == items[0]:
        i += 1
    if i == size:
        return 0
    if mean - mean != 0:
        return INFINITY
    for i in range((size + LANES - 1) & -LANES):
        squares[i] = (items[i] - mean) * (items[i] - mean)
    return sqrt(padded_sum(squares, size) / size)


cdef inline Py_ssize_t count_runs(const double* values, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i, found = 1
    for i in range(1, size):
        found += values[i] != values[i - 1]
    return found


cdef inline Py_ssize_t count_hashed(const Values* values) noexcept nogil:
    cdef Py_ssize_t found = -1, most = MANY
    while found < 0:
        found = count_up_to(values, min(most, values.size))
        most *= 16
    return found


cdef inline Py_ssize_t count_up_to(const Values* values, Py_ssize_t most) noexcept nogil:
    """The number of different values, or -1 if it is over `most`."""
    cdef uint64_t* slots = <uint64_t*>values.spare
    cdef int shift = leading_zeros(most) - 1
    cdef uint64_t bits, at, last = ~0ULL >> shift
    cdef uint64_t vacant = ~0ULL  # a NaN, so no value's bits
    cdef Py_ssize_t i, found = 0
    memset(slots, 0xFF, (last + 1) * 8)
    for i in range(values.size):
        bits = to_word(values.items[i] + 0.0)
        at = ((bits ^ bits >> 32) * 0x9E3779B97F4A7C15ULL) >> shift
        while (slots[at] != bits) & (slots[at] != vacant):
            at = (at + 1) & last
        if slots[at] == vacant:
            slots[at], found = bits, found + 1
            if found > most:
                return -1
    return found


cdef inline double quartile(const Values* values, int quarters) noexcept nogil:
    """Each step of the interpolation is monotone in both ends."""
    cdef Py_ssize_t rank = quarters * (values.size - 1) // 4
    cdef double share = 0.25 * (quarters * (values.size - 1) % 4)
    cdef double lower, upper, value
    if values.ascending:
        lower, upper = values.items[rank], values.items[rank + (share > 0)]
    else:
        lower = select_rank(values, rank, &upper)
    if share == 0 or lower == upper:
        return lower
    value = lower * (1 - share) + upper * share
    return min(value, upper) if value > lower else lower


cdef inline double choose_pivot(const double* values, Py_ssize_t size, Py_ssize_t rank) noexcept nogil:
    """Among many values, one a little past the rank towards the middle, so that the smaller side holds it."""
    cdef double sample[FEW]
    cdef Py_ssize_t i
    if size < MANY:
        return values[draw_below(rank, size, size)]
    for i in range(FEW):
        sample[i] = values[draw_below(rank, size + i, size)]
    sort_values(sample, FEW)
    return sample[rank * FEW // size + (4 if 2 * rank < size else -4)]


cdef inline double select_rank(const Values* values, Py_ssize_t rank, double* following) noexcept nogil:
    """The value of a rank, and that of the next. Quickselect with no branch per value."""
    cdef Py_ssize_t i, n_below, n_above, size = values.size
    cdef const double* source = values.items
    cdef double* below = values.spare
    cdef double* above = values.spare + size
    cdef double value, pivot, upper = INFINITY
    while True:
        pivot = choose_pivot(source, size, rank)
        n_below = n_above = 0
        for i in range(size):
            value = source[i]
            below[n_below] = above[n_above] = value
            n_below += value < pivot
            n_above += value > pivot
        if rank < n_below:
            size, upper, source = n_below, pivot, below
        elif rank >= size - n_above:
            rank, size, source = rank - (size - n_above), n_above, above
        else:
            following[0] = pivot if rank + 1 < size - n_above else lowest(above, n_above, upper)
            return pivot
