# The routing rule, which every kernel that reads a tree shares. See treecore_py/model/trees.py.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t


cdef enum:
    LEAF = 0
    THRESHOLD = 1
    SUBSET = 2
    OBLIQUE = 3
    AGGREGATE = 4
    MOST_GAPS = 16  # NaN and up to 15 codes


cdef struct Lists:
    # List i is items[start[i]:start[i + 1]], ascending.
    const int64_t* start
    const double* items


cdef inline Py_ssize_t find(const Lists* lists, Py_ssize_t i, double value) noexcept nogil:
    """The position of `value` in list i, or -1."""
    cdef const double* items = lists.items + lists.start[i]
    cdef Py_ssize_t at = 0, half, size = lists.start[i + 1] - lists.start[i]
    if size == 0:
        return -1
    while size > 1:
        half = size >> 1
        at += half if items[at + half] <= value else 0
        size -= half
    return at if items[at] == value else -1


cdef inline int gap_of(const Lists* codes, Py_ssize_t column, double value) noexcept nogil:
    """0 for NaN, k for the column's k-th missing-value code, and -1 for an ordinary value."""
    if value != value:
        return 0
    cdef Py_ssize_t at = find(codes, column, value)
    return -1 if at < 0 else at + 1


cdef inline bint goes_left(
    uint8_t kind, int32_t feature, double threshold, uint16_t gaps, double key,
    const Lists* codes, const Lists* subsets,
) noexcept nogil:
    cdef int gap = gap_of(codes, feature, key) if kind == THRESHOLD else (0 if key != key else -1)
    if gap >= 0:
        return (gaps >> gap) & 1
    if kind == SUBSET:
        return find(subsets, <Py_ssize_t>threshold, key) >= 0
    return key <= threshold
