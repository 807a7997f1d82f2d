"""Matching child rows to their parents, and putting them in order."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t

from treecore.draws cimport draw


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
                merge_sort(&time[start[g]], &order[start[g]], size, &spare_time[0], &spare_rows[0])


cdef void merge_sort(
    double* time, int32_t* rows, Py_ssize_t size, double* spare_time, int32_t* spare_rows
) noexcept nogil:
    cdef Py_ssize_t i, left = 0, half = size // 2, right = size // 2
    cdef bint later
    if half > 1:
        merge_sort(time, rows, half, spare_time, spare_rows)
    if size - half > 1:
        merge_sort(time + half, rows + half, size - half, spare_time, spare_rows)
    if time[half - 1] <= time[half]:
        return
    for i in range(half):
        spare_time[i], spare_rows[i] = time[i], rows[i]
    while (left < half) & (right < size):
        later = time[right] < spare_time[left]
        time[left + right - half] = time[right] if later else spare_time[left]
        rows[left + right - half] = rows[right] if later else spare_rows[left]
        left, right = left + 1 - later, right + later
    for i in range(left, half):
        time[i + size - half], rows[i + size - half] = spare_time[i], spare_rows[i]
