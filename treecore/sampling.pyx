"""Row samples that depend on a seed and the rows' positions alone."""

import numpy as np

from libc.stdint cimport int64_t, uint32_t, uint64_t

from treecore.draws cimport draw, draw_below, draw_uniform


def seed_at(uint64_t seed, int64_t position):
    """One of the family of seeds that `seed` names."""
    return draw(seed, position)


def uniforms(uint64_t seed, Py_ssize_t first, Py_ssize_t last):
    """One number in [0, 1) for each of the positions `first:last`."""
    result = np.empty(last - first)
    cdef double[::1] out = result
    cdef Py_ssize_t i
    with nogil:
        for i in range(first, last):
            out[i - first] = draw_uniform(seed, i)
    return result


def bootstrap(uint64_t seed, Py_ssize_t n_rows, Py_ssize_t n_draws):
    """Draw with replacement. Returns the rows drawn (uint32, ascending) and how often each was (float64)."""
    rows, times = np.zeros(n_rows, np.uint32), np.empty(min(n_rows, n_draws) + 1)
    cdef uint32_t[::1] drawn = rows
    cdef double[::1] often = times
    cdef Py_ssize_t i, size = 0
    cdef uint32_t count
    with nogil:
        for i in range(n_draws):
            drawn[draw_below(seed ^ 0x5851F42D4C957F2DULL, i, n_rows)] += 1
        for i in range(n_rows):  # the counts turn into the list, which never overtakes them
            count = drawn[i]
            drawn[size], often[size] = i, count
            size += count != 0
    return rows[:size], times[:size]
