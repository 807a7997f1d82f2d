"""Where a numeric column's bins end."""

import numpy as np

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t

from treecore.bins cimport hold_lists
from treecore.codes cimport between
from treecore.columns cimport Columns, cell
from treecore.cpu cimport rarely
from treecore.memory cimport Growing, Scratch
from treecore.rule cimport Lists, find


cdef struct Distinct:
    # A column's runs of equal values, or of neighbouring ones: the least and greatest of each, and the rows so far.
    Py_ssize_t size
    double* low
    double* high
    double* rank


def gather(Columns columns, const int64_t[::1] rows, const int64_t[::1] chosen):
    """The values of some rows and columns, (columns, rows)."""
    result = np.empty((chosen.shape[0], rows.shape[0]))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t i, j, block
    with nogil:
        for block in range((rows.shape[0] + 255) // 256):
            for j in range(chosen.shape[0]):
                for i in range(256 * block, min(256 * block + 256, rows.shape[0])):
                    out[j, i] = cell(&columns.columns[chosen[j]], rows[i])
    return result


cdef void add_values(Distinct* d, const double* values, Py_ssize_t size) noexcept nogil:
    cdef double before = d.rank[d.size - 1] if d.size else 0
    cdef Py_ssize_t i, n = d.size
    for i in range(size):  # ties write over one another, which takes no branch
        d.high[n], d.rank[n] = values[i], before + i + 1
        n += i + 1 == size or values[i + 1] != values[i]
    d.size = n


cdef void list_values(Distinct* d, const double* values, Py_ssize_t size, Py_ssize_t zeros) noexcept nogil:
    cdef Py_ssize_t below = 0, above
    while size and values[size - 1] != values[size - 1]:
        size -= 1
    d.size = 0
    if zeros:
        while below < size and values[below] < 0:
            below += 1
        above = below
        while above < size and values[above] == 0:
            above += 1
        add_values(d, values, below)
        d.high[d.size], d.rank[d.size] = 0, above + zeros
        d.size += 1
        values, size = values + above, size - above
    add_values(d, values, size)


cdef void drop_codes(Distinct* d, const Lists* codes, Py_ssize_t column) noexcept nogil:
    cdef Py_ssize_t i, n = 0
    cdef double dropped = 0, before = 0, rank
    for i in range(d.size):
        rank = d.rank[i]
        if find(codes, column, d.high[i]) >= 0:
            dropped += rank - before
        else:
            d.high[n], d.rank[n] = d.high[i], rank - dropped
            n += 1
        before = rank
    d.size = n


cdef Py_ssize_t uncommon_rows(const Distinct* d) noexcept nogil:
    cdef double before = 0, commonest = 0
    cdef Py_ssize_t i
    for i in range(d.size):
        commonest, before = max(commonest, d.rank[i] - before), d.rank[i]
    return <Py_ssize_t>(before - commonest)


cdef void join_small_runs(Distinct* d, double step) noexcept nogil:
    """End a run only where taking in the next would make it longer than `step` rows."""
    cdef Py_ssize_t i, n = 0
    cdef double last = 0
    cdef bint ends
    d.low[0] = d.high[0]
    for i in range(d.size - 1):
        ends = d.rank[i + 1] - last > step
        last = d.rank[i] if ends else last
        d.low[n + 1], d.high[n], d.rank[n] = d.high[i + 1], d.high[i], d.rank[i]
        n += ends
    d.high[n], d.rank[n] = d.high[d.size - 1], d.rank[d.size - 1]
    d.size = n + 1


cdef Py_ssize_t place_edges(Distinct* d, Py_ssize_t max_bins, double* out) noexcept nogil:
    """For more distinct values than bins. Writes every edge but the last, and returns their number."""
    cdef double rows = d.rank[d.size - 1], share = 2.0 / max_bins, light, own, filled = 0, rank
    cdef Py_ssize_t i, n_edges = 0, heavy = 0, before = -1
    join_small_runs(d, <int64_t>rows // (32 * max_bins))
    cdef double* reach = d.rank - 1
    reach[0] = 0
    for i in range(1, d.size + 1):  # from 0 to 2, and steepest at the ends
        rank = reach[i] / rows
        reach[i] = rank + (1 + sqrt(rank) - sqrt(1 - rank)) / 2
    while heavy != before:
        before, heavy, light = heavy, 0, 2
        for i in range(d.size):
            if rarely(reach[i + 1] - reach[i] >= share):
                heavy, light = heavy + 1, light - (reach[i + 1] - reach[i])
        share = min(share, light / (max_bins - heavy)) if heavy < max_bins else share
    for i in range(d.size - 1):
        own = reach[i + 1] - reach[i]
        filled += min(own, share)
        if n_edges < max_bins - 1 and (
            own >= 2 * share or filled + (reach[i + 2] - reach[i + 1]) / 2 >= (n_edges + 1) * share
        ):
            out[n_edges] = between(d.high[i], d.low[i + 1])
            n_edges += 1
    return n_edges


def find_edges(
    const int64_t[::1] columns, const int64_t[::1] start, const double[::1] values, const int64_t[::1] zeros,
    const int64_t[::1] max_bins, Py_ssize_t rows_per_bin, codes, bint exact,
):
    """The upper edges of some `columns`, as the offsets and items of a `Lists`. `codes` are in no bin.

    Column i has `values[start[i]:start[i + 1]]`, sorted with NaN last, and `zeros[i]` further zeros.
    With `exact` the edges are the distinct values. Otherwise bins hold about equal numbers of rows, but
    fewer in the tails, where values lie far apart. A value that would fill a bin counts as one bin's worth.
    The rows outside the commonest value get no more bins than one for every `rows_per_bin`.
    """
    cdef Scratch memory = Scratch()
    cdef Lists all_codes = hold_lists(memory, codes)
    cdef double[:, ::1] room = np.empty((3, np.diff(start).max(initial=0) + 3))
    cdef Distinct d = Distinct(0, &room[0, 0], &room[1, 0], &room[2, 1])
    cdef Growing edges = Growing(np.float64)
    offsets = np.zeros(columns.shape[0] + 1, np.int64)
    cdef int64_t[::1] end = offsets[1:]
    cdef const double* first = &values[0] if values.shape[0] else NULL
    cdef double* out
    cdef Py_ssize_t i, j, n, most
    with nogil:
        for j in range(columns.shape[0]):
            list_values(&d, first + start[j], start[j + 1] - start[j], zeros[j])
            if all_codes.start[columns[j]] < all_codes.start[columns[j] + 1]:
                drop_codes(&d, &all_codes, columns[j])
            n, out = max(d.size - 1, 0), <double*>edges.extend(d.size + 1)
            most = min(max_bins[j], 2 + uncommon_rows(&d) // rows_per_bin) if rows_per_bin > 1 else max_bins[j]
            if not exact and d.size > most:
                n = place_edges(&d, most, out)
            else:
                for i in range(n):
                    out[i] = d.high[i] if exact else between(d.high[i], d.high[i + 1])
            out[n] = d.high[n] if exact and d.size else INFINITY
            end[j] = edges.size = out + n + 1 - <double*>edges.data
    return offsets, edges.to_array()
