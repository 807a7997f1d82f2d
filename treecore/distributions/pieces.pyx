"""Reading piecewise-linear quantile functions: quantiles, probabilities, moments and distances."""

import numpy as np

from libc.math cimport fabs, fma, nextafter, sqrt
from libc.string cimport memcmp, memmove

from treecore.draws cimport draw
from treecore.memory cimport address


cdef inline Py_ssize_t count_below(
    const double* items, Py_ssize_t size, double limit, bint equal
) noexcept nogil:
    """How many of the ascending items are below `limit`, or with `equal` not above it."""
    cdef Py_ssize_t half, count = 0
    while size > 1:
        half = size >> 1
        count += half if (items[count + half] <= limit if equal else items[count + half] < limit) else 0
        size -= half
    return count + (items[count] <= limit if equal else items[count] < limit)


cdef inline Py_ssize_t piece_at(const Row* row, double level, Py_ssize_t guess) noexcept nogil:
    """The first piece that reaches `level`: `guess` if rows share their levels, or where equal steps put it."""
    if guess < row.size and begin(row, guess) < level <= row.level[guess]:
        return guess
    guess = min(<Py_ssize_t>(level * (1 - 1e-15) * row.size), row.size - 1)
    if begin(row, guess) < level <= row.level[guess]:
        return guess
    return count_below(row.level, row.size, level, False)


cdef class Twins:
    """Finds an earlier row with the very same pieces, as a tree's predictions for one leaf have."""

    cdef Reader reader
    cdef int64_t[::1] slots

    def __cinit__(self, Reader reader):
        self.reader, self.slots = reader, np.zeros(1 << min(int(reader.n_rows).bit_length(), 15), np.int64)

    cdef inline bint copy(self, Py_ssize_t i, double* out, Py_ssize_t width) noexcept nogil:
        """Copy such a row's `width` results to row i of `out`, if there is one."""
        cdef const int64_t* index = self.reader.index
        cdef int64_t* slot = &self.slots[draw(0, index[3 * i + 1]) & (self.slots.shape[0] - 1)]
        if slot[0] < i and memcmp(index + 3 * slot[0], index + 3 * i, 3 * sizeof(int64_t)) == 0:
            memmove(out + i * width, out + slot[0] * width, width * sizeof(double))
            return True
        slot[0] = i
        return False


cdef inline bint insert(double* levels, Py_ssize_t size, Py_ssize_t* at, double level) noexcept nogil:
    """Add a new, positive level to ascending ones that end in 1, searching on from `at`."""
    while levels[at[0]] < level:
        at[0] += 1
    if level == 0 or levels[at[0]] == level or (at[0] and levels[at[0] - 1] == level):
        return False
    memmove(levels + at[0] + 1, levels + at[0], (size - at[0]) * sizeof(double))
    levels[at[0]] = level
    return True


cdef inline double quantile_in(const Row* row, Py_ssize_t k, double level) noexcept nogil:
    """As `value`, but rounding never reverses the effect of the level, of the piece's own two levels or,
    where high - low is exact, of its two values: each enters in one direction only, or in one rounding."""
    cdef double low = row.low[k], high = row.high[k]
    if low == high or level <= begin(row, k):
        return low
    if level >= row.level[k]:
        return high
    return min(fma(1 / (1 + (row.level[k] - level) / (level - begin(row, k))), high - low, low), high)


cdef inline double probability(const Row* row, double limit) noexcept nogil:
    cdef Py_ssize_t k = count_below(row.high, row.size, limit, True)
    if k == row.size:
        return 1
    if limit <= row.low[k]:
        return begin(row, k)
    cdef double share = (limit - row.low[k]) / (row.high[k] - row.low[k])
    return min(begin(row, k) + share * (row.level[k] - begin(row, k)), row.level[k])


cdef inline double mean_of(const Row* row) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(row.size):
        total += (row.level[k] - begin(row, k)) * (row.low[k] + row.high[k])
    return min(max(total / 2, row.low[0]), row.high[row.size - 1])


cdef inline double mean_square(double first, double last) noexcept nogil:
    """Of a straight line."""
    return (first * first + first * last + last * last) / 3


cdef inline double mean_magnitude(double first, double last) noexcept nogil:
    """Of a straight line."""
    if (first < 0) == (last < 0):
        return fabs(first + last) / 2
    return (first * first + last * last) / (2 * fabs(last - first))


cdef inline double mean_product(double a_first, double a_last, double b_first, double b_last) noexcept nogil:
    """Of two straight lines."""
    return (a_first * (2 * b_first + b_last) + a_last * (b_first + 2 * b_last)) / 6


cdef inline double pinball(double start, double stop, double first, double last) noexcept nogil:
    """The integral of the pinball loss between two levels, where the error is linear and keeps its sign."""
    cdef double above = first + last > 0
    return (stop - start) * mean_product(first, last, above - start, above - stop)


cdef double crps_of(const Row* row, double outcome) noexcept nogil:
    cdef double first, last, cross, total = 0
    cdef Py_ssize_t k
    for k in range(row.size):
        first, last = row.low[k] - outcome, row.high[k] - outcome
        if first < 0 < last:
            cross = probability(row, outcome)
            total += pinball(begin(row, k), cross, first, 0) + pinball(cross, row.level[k], 0, last)
        else:
            total += pinball(begin(row, k), row.level[k], first, last)
    return 2 * total


cdef void cell_means_of(const Row* row, const double* ends, Py_ssize_t cells, double* out) noexcept nogil:
    """The mean between consecutive levels; `ends` rises strictly, to 1. The means never fall."""
    cdef Py_ssize_t cell, k = 0
    cdef double start = 0, stop, at, upto, first, last, excess
    for cell in range(cells):
        stop = ends[cell]
        while row.level[k] <= start:
            k += 1
        first = value(row, k, start)
        if stop <= row.level[k]:
            out[cell] = (first + value(row, k, stop)) / 2
        else:
            at, excess = start, 0
            while True:
                upto = min(stop, row.level[k])
                last = value(row, k, upto)
                excess += (upto - at) * ((value(row, k, at) - first) + (last - first))
                if upto == stop:
                    break
                at, k = upto, k + 1
            out[cell] = min(first + excess / (2 * (stop - start)), last)
        start = stop


cdef class Reader:
    """The rows of a checked `Pieces`. Threads may share it. Every method returns a new array."""

    def __cinit__(self, pieces):
        self.scratch = Scratch()
        self.n_rows = len(pieces.index)
        self.index = <const int64_t*>self.scratch.hold(pieces.index, np.int64)
        self.level = <const double*>self.scratch.hold(pieces.level, np.float64)
        self.low = <const double*>self.scratch.hold(pieces.low, np.float64)
        self.high = <const double*>self.scratch.hold(pieces.tops, np.float64)

    def quantiles(self, const double[::1] levels):
        """(rows, levels): the least value whose cumulative probability reaches each level in [0, 1]."""
        result = np.empty((self.n_rows, levels.shape[0]))
        cdef double[:, ::1] out = result
        cdef int64_t[::1] pieces = np.zeros(levels.shape[0], np.int64)
        cdef double* results = <double*>address(result)
        cdef Twins twins = Twins(self)
        cdef Py_ssize_t i, j, k
        cdef bint shared
        cdef Row row
        with nogil:
            for i in range(self.n_rows):
                if twins.copy(i, results, levels.shape[0]):
                    continue
                row, shared = self.row(i), self.index[3 * i] == self.index[3 * max(i - 1, 0)]
                for j in range(levels.shape[0]):
                    pieces[j] = k = piece_at(&row, levels[j], pieces[j] if shared else row.size)
                    out[i, j] = row.high[row.size - 1] if levels[j] == 1 else quantile_in(&row, k, levels[j])
        return result

    def probabilities(self, const double[::1] limits):
        """(rows, limits): the probability of a value that is not above each limit."""
        result = np.empty((self.n_rows, limits.shape[0]))
        cdef double[:, ::1] out = result
        cdef double* results = <double*>address(result)
        cdef Twins twins = Twins(self)
        cdef Py_ssize_t i, j
        cdef Row row
        with nogil:
            for i in range(self.n_rows):
                if twins.copy(i, results, limits.shape[0]):
                    continue
                row = self.row(i)
                for j in range(limits.shape[0]):
                    out[i, j] = probability(&row, limits[j])
        return result

    def cell_means(self, const double[::1] ends):
        """(rows, cells): see `cell_means_of`."""
        result = np.empty((self.n_rows, ends.shape[0]))
        cdef double[:, ::1] out = result
        cdef Py_ssize_t i
        cdef Row row
        with nogil:
            for i in range(self.n_rows):
                row = self.row(i)
                cell_means_of(&row, &ends[0], ends.shape[0], &out[i, 0])
        return result

    def means(self):
        result = np.empty(self.n_rows)
        cdef double[::1] out = result
        cdef Py_ssize_t i
        cdef Row row
        with nogil:
            for i in range(self.n_rows):
                row = self.row(i)
                out[i] = mean_of(&row)
        return result

    def variances(self):
        result = np.zeros(self.n_rows)
        cdef double[::1] out = result
        cdef Py_ssize_t i, k
        cdef double mean, width
        cdef Row row
        with nogil:
            for i in range(self.n_rows):
                row = self.row(i)
                mean = mean_of(&row)
                for k in range(row.size):
                    width = row.level[k] - begin(&row, k)
                    out[i] += width * mean_square(row.low[k] - mean, row.high[k] - mean)
        return result

    def distances(self, Reader other, bint squares):
        """W2 with `squares`, else W1, to the same row of `other`, which has as many."""
        result = np.empty(self.n_rows)
        cdef double[::1] out = result
        cdef Py_ssize_t i
        cdef double total, first, last
        cdef Row a, b
        cdef Overlap span
        with nogil:
            for i in range(self.n_rows):
                a, b, span, total = self.row(i), other.row(i), Overlap(0, 0, 0, 0, 0, 0, 0, 0), 0
                while advance(&span, &a, &b):
                    first, last = span.a_start - span.b_start, span.a_stop - span.b_stop
                    total += (span.stop - span.start) * (
                        mean_square(first, last) if squares else mean_magnitude(first, last)
                    )
                out[i] = sqrt(total) if squares else total
        return result

    def crps(self, const double[::1] outcomes):
        """The continuous ranked probability score of each row for its own outcome."""
        result = np.empty(self.n_rows)
        cdef double[::1] out = result
        cdef Py_ssize_t i
        cdef Row row
        with nogil:
            for i in range(self.n_rows):
                row = self.row(i)
                out[i] = crps_of(&row, outcomes[i])
        return result

    def all_steps(self):
        """Whether every piece is a single value, as in samples."""
        cdef Py_ssize_t i, k
        cdef Row row
        if self.low != self.high:
            for i in range(self.n_rows):
                row = self.row(i)
                for k in range(row.size):
                    if row.low[k] != row.high[k]:
                        return False
        return True

    def bends(self, Py_ssize_t most, bint bridge):
        """The ascending levels at which any row's piece ends, or None if there are more than `most`.

        With `bridge`, a level at which a row jumps is followed by the next float, so that a polyline through
        the row's quantiles at these levels is the row itself.
        """
        result = np.ones(most + 2)
        cdef double[::1] found = result
        cdef Py_ssize_t i, k, at, size = 1
        cdef Row row
        with nogil:
            for i in range(self.n_rows):
                row, at = self.row(i), 0
                for k in range(row.size - 1):
                    size += insert(&found[0], size, &at, row.level[k])
                    if bridge and row.high[k] != row.low[k + 1]:
                        size += insert(&found[0], size, &at, nextafter(row.level[k], 1))
                    if size > most:
                        with gil:
                            return None
        return result[:size]
