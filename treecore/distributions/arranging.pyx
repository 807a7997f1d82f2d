"""Turning checked samples and bins into the pieces of quantile functions."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from treecore.cpu cimport AVX2, PORTABLE, avx2
from treecore.few cimport FEW, sort_values


cdef AVX2 sort_avx2(double* values, Py_ssize_t size) noexcept nogil:
    sort_values(values, size)


cdef PORTABLE sort_portable(double* values, Py_ssize_t size) noexcept nogil:
    sort_values(values, size)


def sort_rows(values, const int64_t[::1] start):
    """Sort each run `values[start[i]:start[i + 1]]` in place. None is empty."""
    cdef double[::1] items = values
    cdef Py_ssize_t i, size
    cdef bint wide = avx2()
    for i in range(start.shape[0] - 1):
        size = start[i + 1] - start[i]
        if size > FEW:
            values[start[i] : start[i + 1]].sort()
        elif wide:
            sort_avx2(&items[start[i]], size)
        else:
            sort_portable(&items[start[i]], size)


def accumulate(const int64_t[::1] start, const double[::1] mass, const int64_t[::1] first, lows, highs):
    """The sizes, levels, lows and highs of the bins with mass; and the first row with them out of order, or -1.

    Row i has the masses `start[i]:start[i + 1]`, and as many of `lows` and `highs` from `first[i]` on.
    """
    sizes, levels, kept_lows = np.empty(len(first), np.int64), np.empty(len(mass)), np.empty(len(mass))
    kept_highs = kept_lows if highs is lows else np.empty(len(mass))
    cdef const double[::1] low = lows, high = highs
    cdef double[::1] level = levels, kept_low = kept_lows, kept_high = kept_highs
    cdef int64_t[::1] size = sizes
    cdef Py_ssize_t i, k, shift, begun, at = 0, disordered = -1
    cdef double total, scale
    cdef bint falls
    with nogil:
        for i in range(size.shape[0]):
            begun, shift, scale, total = at, first[i] - start[i], 1, INFINITY
            while total == INFINITY:  # scaling by a power of two is exact, so equal fractions give equal levels
                at, total = begun, 0
                for k in range(start[i], start[i + 1]):
                    total += scale * mass[k]
                    level[at], kept_low[at], kept_high[at] = total, low[k + shift], high[k + shift]
                    at += mass[k] > 0
                scale *= 2.0**-64
            size[i], falls = at - begun, False
            for k in range(begun, at):
                level[k] /= total
            for k in range(begun + 1, at):
                falls |= kept_low[k] < kept_high[k - 1]
            if falls and disordered < 0:
                disordered = i
    kept_lows = kept_lows[:at]
    return (sizes, levels[:at], kept_lows, kept_lows if highs is lows else kept_highs[:at]), disordered
