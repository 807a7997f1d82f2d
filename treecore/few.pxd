# Sorting a few numbers with no comparison to mispredict.
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset


cdef enum:
    FEW = 64
    LANES = 8


cdef inline void find_places(const double* values, Py_ssize_t size, int64_t* places) noexcept nogil:
    """The place of each of at most FEW values in their ascending order, by counting the smaller ones.

    Both arrays have room up to a multiple of LANES.
    """
    cdef int64_t smaller[LANES]
    cdef uint8_t ties[FEW]
    cdef Py_ssize_t i, j, group, below
    for group in range((size + LANES - 1) // LANES):
        for i in range(LANES):
            smaller[i] = 0
        for j in range(size):
            for i in range(LANES):
                smaller[i] += values[j] < values[LANES * group + i]
        for i in range(LANES):
            places[LANES * group + i] = smaller[i]
    memset(ties, 0, FEW)
    for i in range(size):
        below = places[i]
        places[i] += ties[below]
        ties[below] += 1


cdef inline void sort_values(double* values, Py_ssize_t size) noexcept nogil:
    """At most FEW of them, which need no room after them."""
    cdef int64_t places[FEW]
    cdef double unsorted[FEW + LANES]
    cdef Py_ssize_t i
    for i in range(LANES):
        unsorted[size + i] = 0
    for i in range(size):
        unsorted[i] = values[i]
    find_places(unsorted, size, places)
    for i in range(size):
        values[places[i]] = unsorted[i]
