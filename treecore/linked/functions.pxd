# The aggregate functions over values with no gaps. treecore_py/linked/view.py defines each.
from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from treecore.cpu cimport leading_zeros
from treecore.draws cimport draw
from treecore.linked.exact cimport exact_sum
from treecore.linked.rules cimport DEVIATION, DISTINCT, LOWER_QUARTILE, MAXIMUM, MEAN, MINIMUM, SUM


cdef enum:
    SPARE_PER_VALUE = 4


cdef inline double summarise(int function, double* values, Py_ssize_t size, double* spare) noexcept nogil:
    """Overwrites `values`, and SPARE_PER_VALUE times as much of `spare`. Adding 0 turns -0 into 0."""
    if size == 0:
        return 0 if function == SUM or function == DISTINCT else NAN
    if function == SUM:
        return exact_sum(values, size)
    if function == MEAN:
        return exact_sum(values, size) / size
    if function == MINIMUM:
        return lowest(values, size, INFINITY) + 0.0
    if function == MAXIMUM:
        return highest(values, size) + 0.0
    if function == DEVIATION:
        return deviation(values, size)
    if function == DISTINCT:
        return distinct(values, size, <uint64_t*>spare)
    return quartile(values, size, function - LOWER_QUARTILE + 1, spare) + 0.0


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


cdef inline double deviation(double* values, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i = 1
    while i < size and values[i] == values[0]:
        i += 1
    if i == size:
        return 0
    cdef double mean = exact_sum(values, size) / size
    if mean - mean != 0:
        return INFINITY
    for i in range(size):
        values[i] = (values[i] - mean) * (values[i] - mean)
    return sqrt(exact_sum(values, size) / size)


cdef inline Py_ssize_t distinct(const double* values, Py_ssize_t size, uint64_t* slots) noexcept nogil:
    cdef int shift = leading_zeros(size) - 1
    cdef uint64_t bits, at, last = ~0ULL >> shift
    cdef uint64_t vacant = ~0ULL  # a NaN, so no value's bits
    cdef Py_ssize_t i, found = 0
    cdef double value
    memset(slots, 0xFF, (last + 1) * 8)
    for i in range(size):
        value = values[i] + 0.0
        memcpy(&bits, &value, 8)
        at = ((bits ^ bits >> 32) * 0x9E3779B97F4A7C15ULL) >> shift
        while (slots[at] != bits) & (slots[at] != vacant):
            at = (at + 1) & last
        found += slots[at] == vacant
        slots[at] = bits
    return found


cdef inline double quartile(double* values, Py_ssize_t size, int quarters, double* spare) noexcept nogil:
    """Quickselect with no branch per value. Each step of the interpolation is monotone in both ends."""
    cdef Py_ssize_t i, n_below, n_above, rank = quarters * (size - 1) // 4
    cdef double share = 0.25 * (quarters * (size - 1) % 4)
    cdef double value, pivot, upper = INFINITY
    while True:
        pivot = values[((draw(rank, size) >> 32) * size) >> 32]
        n_below = n_above = 0
        for i in range(size):
            value = values[i]
            values[n_below] = value
            spare[n_above] = value
            n_below += value < pivot
            n_above += value > pivot
        if rank < n_below:
            size, upper = n_below, pivot
        elif rank >= size - n_above:
            rank, size, values, spare = rank - (size - n_above), n_above, spare, values
        else:
            break
    if share == 0 or rank + 1 < size - n_above:
        return pivot
    upper = lowest(spare, n_above, upper)
    value = pivot * (1 - share) + upper * share
    return min(value, upper) if value > pivot else pivot
