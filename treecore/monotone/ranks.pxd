# Projecting ranks in place of values: a pool then takes a middling value, however far off its extremes are.
from libc.stdlib cimport qsort
from libc.string cimport memcpy


cdef inline int compare(const void* a, const void* b) noexcept nogil:
    cdef double first = (<const double*>a)[0], second = (<const double*>b)[0]
    return (first > second) - (first < second)


cdef inline void to_ranks(double* values, Py_ssize_t size, double* ascending) noexcept nogil:
    """Replace each value by its first position in `ascending`, which is written."""
    cdef Py_ssize_t i, low, high, middle
    qsort(memcpy(ascending, values, size * sizeof(double)), size, sizeof(double), compare)
    for i in range(size):
        low, high = 0, size - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if ascending[middle] < values[i] else (low, middle)
        values[i] = low


cdef inline void from_ranks(double* values, Py_ssize_t size, const double* ascending) noexcept nogil:
    """The value at the nearest rank, or the lower of two."""
    cdef Py_ssize_t i
    for i in range(size):
        values[i] = ascending[<Py_ssize_t>(values[i] + 0.499)]
