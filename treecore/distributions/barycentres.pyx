"""Exact barycentres of groups of quantile functions."""

import numpy as np

from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memmove

from treecore.distributions.pieces cimport Overlap, Reader, Row, advance
from treecore.memory cimport Growing


cdef struct Partial:
    # The barycentre of some rows of a group: `size` pieces from `first` on.
    Py_ssize_t first, size, n_rows
    double weight


cdef Py_ssize_t mix_lines(Row a, Row b, double share, Row out) noexcept nogil:
    """Write `a + share * (b - a)` to the empty `out`, and return its size."""
    cdef Overlap span = Overlap(0, 0, 0, 0, 0, 0, 0, 0)
    cdef double reached = min(a.low[0], b.low[0])
    while advance(&span, &a, &b):
        (<double*>out.level)[out.size] = span.stop
        reached = max(reached, span.a_start + share * (span.b_start - span.a_start))
        (<double*>out.low)[out.size] = reached
        reached = max(reached, span.a_stop + share * (span.b_stop - span.a_stop))
        (<double*>out.high)[out.size] = reached
        out.size += 1
    return out.size


cdef Py_ssize_t mix_steps(Row a, Row b, double share, Row out) noexcept nogil:
    """The same for samples, with no branch on which row's step ends first."""
    cdef Py_ssize_t i = 0, j = 0
    cdef double a_level, b_level, stop, start = 0, reached = min(a.low[0], b.low[0])
    while start < 1:
        a_level, b_level = a.level[i], b.level[j]
        stop = min(a_level, b_level)
        if stop > start:
            reached = max(reached, a.low[i] + share * (b.low[j] - a.low[i]))
            (<double*>out.level)[out.size], (<double*>out.low)[out.size] = stop, reached
            out.size += 1
        i, j, start = i + (a_level <= b_level), j + (b_level <= a_level), stop
    return out.size


cdef class Merger:
    """Merges equal numbers of rows, as a merge sort does, so that p pieces in r rows take p log r steps.

    Each step is a weighted mean of two values. A running sum of slopes would be quicker, but one bin of
    little mass has a slope so large that it would wipe out the digits of all the others.
    """

    cdef Growing level, low, high
    cdef Partial stack[64]
    cdef int depth
    cdef bint steps  # every piece is one value, so `high` is `low`

    def __cinit__(self, bint steps):
        self.level, self.low, self.steps = Growing(np.float64), Growing(np.float64), steps
        self.high = self.low if steps else Growing(np.float64)

    cdef Row row(self, const Partial* part) noexcept nogil:
        return Row(
            part.size,
            <double*>self.level.data + part.first,
            <double*>self.low.data + part.first,
            <double*>self.high.data + part.first,
        )

    cdef int reserve(self, Py_ssize_t size) except -1 nogil:
        self.level.extend(size)
        self.low.extend(size)
        if not self.steps:
            self.high.extend(size)
        return 0

    cdef void settle(self, Partial* part, const Row* row) noexcept nogil:
        """Make `row`, for which there is room, the content of the last partial barycentre."""
        memmove(<double*>self.level.data + part.first, row.level, row.size * sizeof(double))
        memmove(<double*>self.low.data + part.first, row.low, row.size * sizeof(double))
        if not self.steps:
            memmove(<double*>self.high.data + part.first, row.high, row.size * sizeof(double))
        part.size = row.size
        self.level.size = self.low.size = self.high.size = part.first + row.size

    cdef int push(self, Row row, double weight) except -1 nogil:
        self.stack[self.depth] = Partial(self.level.size, 0, 1, weight)
        self.reserve(row.size)
        self.settle(&self.stack[self.depth], &row)
        self.depth += 1
        while self.depth > 1 and self.stack[self.depth - 1].n_rows == self.stack[self.depth - 2].n_rows:
            self.merge()
        return 0

    cdef int merge(self) except -1 nogil:
        cdef Partial* kept = &self.stack[self.depth - 2]
        cdef Partial* last = &self.stack[self.depth - 1]
        cdef Partial spare = Partial(self.level.size, 0, 0, 0)
        self.reserve(kept.size + last.size)
        cdef Row a = self.row(kept), b = self.row(last), out = self.row(&spare)
        cdef double share = last.weight / (kept.weight + last.weight)
        out.size = mix_steps(a, b, share, out) if self.steps else mix_lines(a, b, share, out)
        kept.n_rows += last.n_rows
        kept.weight += last.weight
        self.settle(kept, &out)
        self.depth -= 1
        return 0

    cdef Py_ssize_t finish(self) except -1 nogil:
        """End the group, and return the number of its pieces."""
        while self.depth > 1:
            self.merge()
        self.depth = 0
        return self.stack[0].size


def barycentres(Reader reader, const int64_t[::1] start, const uint32_t[::1] rows, const double[::1] weights):
    """The sizes, levels, lows and highs of the barycentre of each group `rows[start[g]:start[g + 1]]`.

    The highs are None for samples. No group is empty.
    `weights` has one for each of the reader's rows, positive for those in a group.
    """
    cdef Merger merger = Merger(reader.low == reader.high)
    sizes = np.empty(start.shape[0] - 1, np.int64)
    cdef int64_t[::1] size = sizes
    cdef Py_ssize_t group, at
    with nogil:
        for group in range(size.shape[0]):
            for at in range(start[group], start[group + 1]):
                merger.push(reader.row(rows[at]), weights[rows[at]])
            size[group] = merger.finish()
    highs = None if merger.steps else merger.high.to_array()
    return sizes, merger.level.to_array(), merger.low.to_array(), highs
