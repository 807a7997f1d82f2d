"""Where a numeric column's bins end."""

import numpy as np

from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport int64_t

from treecore.bins cimport hold_lists
from treecore.codes cimport between
from treecore.columns cimport Columns, cell
from treecore.cpu cimport rarely
from treecore.memory cimport Scratch
from treecore.rule cimport Lists, gap_of


def gather(Columns columns, const int64_t[::1] rows, const int64_t[::1] chosen, codes):
    """The values of some rows and columns, (columns, rows), with NaN for each missing-value code."""
    result = np.empty((chosen.shape[0], rows.shape[0]))
    cdef double[:, ::1] out = result
    cdef Scratch memory = Scratch()
    cdef Lists own_codes = hold_lists(memory, codes)
    cdef Py_ssize_t i, j, block
    cdef double value
    with nogil:
        for block in range((rows.shape[0] + 255) // 256):
            for j in range(chosen.shape[0]):
                for i in range(256 * block, min(256 * block + 256, rows.shape[0])):
                    value = cell(&columns.columns[chosen[j]], rows[i])
                    out[j, i] = value if gap_of(&own_codes, chosen[j], value) < 0 else NAN
    return result


cdef inline double stretched(double rank) noexcept nogil:
    """From 0 to 2 as `rank` goes from 0 to 1, and steepest at the ends."""
    return rank + (1 + sqrt(rank) - sqrt(1 - rank)) / 2


cdef inline int64_t rank_after(const double* values, int64_t end, Py_ssize_t more_zeros) noexcept nogil:
    return end + more_zeros * (values[end - 1] >= 0)


def find_edges(const double[::1] values, Py_ssize_t max_bins, bint exact, Py_ssize_t more_zeros=0):
    """Upper edges, from values that are sorted with NaN last. A 0 among them stands for `more_zeros` more.

    With `exact` the edges are the distinct values. Otherwise bins hold about equal numbers of rows, but
    fewer in the tails, where values lie far apart. A value that would fill a bin counts as one bin's worth.
    """
    cdef Py_ssize_t size = values.shape[0], n = 0, i, n_edges = 0, heavy = 0, before = -1, step, last = 0
    cdef int64_t[::1] end = np.empty(size + 1, np.int64)  # of each run of equal values
    cdef double share = 2.0 / max_bins, light, own, filled = 0
    with nogil:
        while size and values[size - 1] != values[size - 1]:
            size -= 1
        for i in range(1, size):
            end[n] = i
            n += values[i] != values[i - 1]
        end[n] = size
        n += size > 0
    if exact and n:
        return np.asarray(values)[np.asarray(end[:n]) - 1]
    cdef bint crowded = n > max_bins, kept
    if crowded:  # join runs that are far smaller than any bin
        step, before, n = (size + more_zeros) // (32 * max_bins), n, 0
        for i in range(before - 1):
            end[n] = end[i]
            kept = rank_after(&values[0], end[i + 1], more_zeros) - last > step
            n, last = n + kept, rank_after(&values[0], end[i], more_zeros) if kept else last
        end[n], n, before = size, n + 1, -1
    edges = np.empty(min(n, max_bins) + 1)
    cdef double[::1] out = edges, reach = np.zeros(n + 1)
    with nogil:
        for i in range(n):
            reach[i + 1] = stretched(<double>rank_after(&values[0], end[i], more_zeros) / (size + more_zeros))
        while crowded and heavy != before:
            before, heavy, light = heavy, 0, 2
            for i in range(n):
                if rarely(reach[i + 1] - reach[i] >= share):
                    heavy, light = heavy + 1, light - (reach[i + 1] - reach[i])
            share = min(share, light / (max_bins - heavy)) if heavy < max_bins else share
        for i in range(n - 1):
            own = reach[i + 1] - reach[i]
            filled += min(own, share)
            if n_edges < max_bins - 1 and (
                not crowded or own >= 2 * share or filled + (reach[i + 2] - reach[i + 1]) / 2 >= (n_edges + 1) * share
            ):
                out[n_edges] = between(values[end[i] - 1], values[end[i]])
                n_edges += 1
        out[n_edges] = INFINITY
    return edges[:n_edges + 1]
