"""Summaries of runs of a row list: what a node's rows say its value is.

Run i is `rows[start[i]:start[i] + count[i]]`, and is not empty. `weights` goes by position, as `rows` does.
"""

import numpy as np

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint32_t

from treecore.draws cimport draw_below


def run_means(
    const int64_t[:] start, const int64_t[:] count, const uint32_t[::1] rows, const double[::1] weights,
    const double[:, ::1] values,
):
    """Weighted means, (runs, width). A run of equal values gives exactly that value."""
    result = np.zeros((start.shape[0], values.shape[1]))
    cdef double[:, ::1] means = result
    cdef Py_ssize_t run, i, k, first
    cdef double weight
    with nogil:
        for run in range(start.shape[0]):
            first, weight = rows[start[run]], weights[start[run]]
            for i in range(start[run] + 1, start[run] + count[run]):
                weight += weights[i]
                for k in range(values.shape[1]):
                    means[run, k] += weights[i] * (values[rows[i], k] - values[first, k])
            for k in range(values.shape[1]):
                means[run, k] = values[first, k] + means[run, k] / weight
    return result


def run_classes(
    const int64_t[:] start, const int64_t[:] count, const uint32_t[::1] rows, const double[::1] weights,
    const int32_t[::1] labels, Py_ssize_t n_classes,
):
    """The weight of each class, (runs, classes)."""
    result = np.zeros((start.shape[0], n_classes))
    cdef double[:, ::1] totals = result
    cdef Py_ssize_t run, i
    with nogil:
        for run in range(start.shape[0]):
            for i in range(start[run], start[run] + count[run]):
                totals[run, labels[rows[i]]] += weights[i]
    return result


def run_only_class(const int64_t[:] start, const int64_t[:] count, const uint32_t[::1] rows, const int32_t[::1] labels):
    """The class that all of a run's rows have, or -1."""
    result = np.empty(start.shape[0], np.int32)
    cdef int32_t[::1] only = result
    cdef Py_ssize_t run, i
    with nogil:
        for run in range(start.shape[0]):
            only[run] = labels[rows[start[run]]]
            for i in range(start[run] + 1, start[run] + count[run]):
                only[run] = only[run] if labels[rows[i]] == only[run] else -1
    return result


cdef double select(double* values, double* weights, Py_ssize_t size, double level) noexcept nogil:
    """The weighted quantile; the midpoint of two values where the level falls exactly between them."""
    cdef double wanted = 0, slack, pivot, below, equal, value, above = INFINITY
    cdef Py_ssize_t i, kept, turn = 0
    cdef bint lower
    for i in range(size):
        wanted += weights[i]
    slack, wanted = 1e-12 * wanted, level * wanted
    while True:
        pivot, below, equal = values[draw_below(0, turn, size)], 0, 0
        turn += 1
        for i in range(size):
            below += weights[i] * (values[i] < pivot)
            equal += weights[i] * (values[i] == pivot)
        lower, kept = below > 0 and wanted <= below + slack, 0
        for i in range(size):
            value = values[i]
            values[kept], weights[kept] = value, weights[i]
            kept += value < pivot if lower else value > pivot
        if lower:
            above = pivot
        elif wanted > below + equal + slack and kept:
            wanted -= below + equal
        else:
            break
        size = kept
    if fabs(wanted - below - equal) > slack:
        return pivot
    for i in range(kept):
        above = min(above, values[i])
    return pivot if above == INFINITY else pivot / 2 + above / 2


def run_quantiles(
    const int64_t[:] start, const int64_t[:] count, const uint32_t[::1] rows, const double[::1] weights,
    const double[:, :] values, double level,
):
    """The weighted quantile of each column of `values`, (runs, width). `weights` may be None."""
    result = np.empty((start.shape[0], values.shape[1]))
    cdef double[:, ::1] quantiles = result, room = np.empty((2, np.max(count, initial=1)))
    cdef bint weighted = weights is not None
    cdef Py_ssize_t run, i, k
    with nogil:
        for run in range(start.shape[0]):
            for k in range(values.shape[1]):
                for i in range(count[run]):
                    room[0, i] = values[rows[start[run] + i], k]
                    room[1, i] = weights[start[run] + i] if weighted else 1
                quantiles[run, k] = select(&room[0, 0], &room[1, 0], count[run], level)
    return result
