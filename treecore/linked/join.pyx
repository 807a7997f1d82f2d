"""Matching child rows to their parents, and putting them in order."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from treecore.cpu cimport AVX2, PORTABLE, avx2, leading_zeros
from treecore.draws cimport draw
from treecore.few cimport FEW, find_places
from treecore.split.sorting cimport ordered_word


cdef enum:
    MOST_BITS = 10


def look_up(const int64_t[::1] known, const int64_t[:] keys):
    """The first position of each of `keys` in `known`, or -1."""
    cdef uint64_t at, last = (4 << len(known).bit_length()) - 1
    cdef int32_t[::1] slots = np.full(last + 1, -1, np.int32)
    found = np.empty(len(keys), np.int32)
    cdef int32_t[::1] out = found
    cdef Py_ssize_t i
    with nogil:
        for i in range(known.shape[0]):
            at = draw(0, known[i]) & last
            while slots[at] >= 0 and known[slots[at]] != known[i]:
                at = (at + 1) & last
            if slots[at] < 0:
                slots[at] = i
        for i in range(keys.shape[0]):
            at = draw(0, keys[i]) & last
            while slots[at] >= 0 and known[slots[at]] != keys[i]:
                at = (at + 1) & last
            out[i] = slots[at]
    return found


def by_group(const int32_t[::1] group, Py_ssize_t n_groups):
    """The rows whose group is not -1, in a stable order by group, and where each group starts among them."""
    start = np.zeros(n_groups + 2, np.int32)
    cdef int32_t[::1] place = start
    cdef Py_ssize_t i
    with nogil:
        for i in range(group.shape[0]):
            if group[i] >= 0:
                place[group[i] + 2] += 1
        for i in range(n_groups):
            place[i + 2] += place[i + 1]
    order = np.empty(place[n_groups + 1], np.int32)
    cdef int32_t[::1] out = order
    with nogil:
        for i in range(group.shape[0]):
            if group[i] >= 0:
                out[place[group[i] + 1]] = i
                place[group[i] + 1] += 1
    return order, start[:n_groups + 1]


def sort_groups(int32_t[::1] order, double[::1] time, const int32_t[::1] start):
    """Sort `time`, and `order` with it, within each group."""
    cdef Py_ssize_t g, size, largest = np.diff(start).max(initial=0)
    cdef int32_t[::1] spare_rows = np.empty(largest + 1, np.int32)
    cdef double[::1] spare_time = np.empty(largest + 1)
    with nogil:
        for g in range(start.shape[0] - 1):
            size = start[g + 1] - start[g]
            if size > 1:
                sort_run(&time[start[g]], &order[start[g]], size, &spare_time[0], &spare_rows[0])


cdef inline void sort_few(double* time, int32_t* rows, Py_ssize_t size) noexcept nogil:
    cdef double old_time[FEW]
    cdef int32_t old_rows[FEW]
    cdef int64_t places[FEW]
    cdef Py_ssize_t i
    for i in range(size):
        old_time[i], old_rows[i] = time[i], rows[i]
    find_places(old_time, size, places)
    for i in range(size):
        time[places[i]], rows[places[i]] = old_time[i], old_rows[i]


cdef AVX2 sort_few_avx2(double* time, int32_t* rows, Py_ssize_t size) noexcept nogil:
    sort_few(time, rows, size)


cdef PORTABLE sort_few_portable(double* time, int32_t* rows, Py_ssize_t size) noexcept nogil:
    sort_few(time, rows, size)


cdef void sort_run(
    double* time, int32_t* rows, Py_ssize_t size, double* spare_time, int32_t* spare_rows
) noexcept nogil:
    """Deal the rows into buckets by the leading bits in which their times differ, and sort each bucket."""
    if size <= FEW:
        if avx2():
            sort_few_avx2(time, rows, size)
        else:
            sort_few_portable(time, rows, size)
        return
    cdef Py_ssize_t i = 1
    while i < size and time[i - 1] <= time[i]:
        i += 1
    if i == size:
        return
    cdef uint64_t low = ~0ULL, high = 0
    for i in range(size):
        low, high = min(low, ordered_word(time[i])), max(high, ordered_word(time[i]))
    cdef int bits = min(<int>MOST_BITS, 61 - leading_zeros(size))
    cdef int shift = max(0, 64 - leading_zeros(high - low) - bits)
    cdef int32_t place[(1 << MOST_BITS) + 1]
    cdef int32_t at, first = 0
    cdef uint64_t bucket
    memset(place, 0, ((1 << bits) + 1) * sizeof(int32_t))
    for i in range(size):
        spare_time[i], spare_rows[i] = time[i], rows[i]
        place[((ordered_word(time[i]) - low) >> shift) + 1] += 1
    for i in range(1 << bits):
        place[i + 1] += place[i]
    for i in range(size):
        bucket = (ordered_word(spare_time[i]) - low) >> shift
        at = place[bucket]
        time[at], rows[at], place[bucket] = spare_time[i], spare_rows[i], at + 1
    for i in range(1 << bits):
        if place[i] - first > 1:
            sort_run(time + first, rows + first, place[i] - first, spare_time, spare_rows)
        first = place[i]
