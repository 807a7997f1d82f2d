"""What linear leaves need: the moments of each node's rows, and each row's height on its node's plane."""

import numpy as np

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t, uint32_t

from treecore.cpu cimport AVX2, PORTABLE, avx2
from treecore.keys cimport Keys
from treecore.memory cimport Scratch, address
from treecore.oblique.block cimport LANES, Block, Lanes, gram_row, if_below, magnitude, panel, panels, spread

cdef enum:
    BLOCK_ROWS = 64


cdef struct Run:
    const double* values    # the table, whose rows are whole panels
    const uint32_t* rows
    const double* weights
    Py_ssize_t size, width
    double* room            # (BLOCK_ROWS + 2) rows
    double* means
    double* products


cdef inline const Lanes* row_of(const Run* run, Py_ssize_t i) noexcept nogil:
    return <const Lanes*>run.values + run.rows[i] * panels(run.width)


cdef inline void find_means(const Run* run, Lanes* means, Lanes* present) noexcept nogil:
    cdef Lanes value, zero = spread(0), endless = spread(INFINITY)
    cdef Py_ssize_t i, p
    for p in range(panels(run.width)):
        means[p] = present[p] = zero
    for i in range(run.size):
        for p in range(panels(run.width)):
            value = row_of(run, i)[p]
            means[p] += if_below(magnitude(value), endless, value, zero) * run.weights[i]
            present[p] += if_below(magnitude(value), endless, spread(run.weights[i]), zero)
    for p in range(panels(run.width)):
        means[p] = means[p] / present[p]


cdef inline void find_moments(const Run* run) noexcept nogil:
    cdef Py_ssize_t width = run.width, first = 0, i, j, k, p
    cdef Lanes* means = <Lanes*>run.room
    cdef double* line = <double*>(means + panels(width))
    cdef Block block = Block(line + LANES * panels(width), 0, 0)
    cdef Lanes value, zero = spread(0), endless = spread(INFINITY)
    cdef double root
    find_means(run, means, <Lanes*>line)
    while first < run.size:
        block.n_rows = min(run.size - first, <Py_ssize_t>BLOCK_ROWS)
        for i in range(block.n_rows):
            root = sqrt(run.weights[first + i])
            for p in range(panels(width)):
                value = row_of(run, first + i)[p]
                panel(&block, p)[i] = if_below(magnitude(value), endless, (value - means[p]) * root, zero)
        for j in range(width):
            block.n_columns = j + 1
            gram_row(&block, j, line)
            for k in range(j + 1):
                run.products[j * width + k] += line[k]
        first += block.n_rows
    for j in range(width):
        run.means[j] = run.room[j]
        for k in range(j):
            run.products[k * width + j] = run.products[j * width + k]


cdef AVX2 find_moments_avx2(const Run* run) noexcept nogil:
    find_moments(run)


cdef PORTABLE find_moments_portable(const Run* run) noexcept nogil:
    find_moments(run)


cdef class Moments:
    """Keeps a copy of `values` (rows, width), in which NaN stands for the mean. For one thread at a time."""

    cdef Scratch scratch
    cdef Run run

    def __init__(self, values):
        self.scratch, self.run.width = Scratch(), values.shape[1]
        padded = np.zeros((len(values), LANES * panels(self.run.width)))
        padded[:, : self.run.width] = values
        self.run.values = <const double*>self.scratch.hold(padded, np.float64)
        self.run.room = <double*>self.scratch.zeros((BLOCK_ROWS + 2) * padded.shape[1], sizeof(double))

    def of(self, const int64_t[:] start, const int64_t[:] count, const uint32_t[::1] rows, const double[::1] weights):
        """For runs as in `treecore.runs`: weighted means (runs, width), and sums of products about them.

        A column that has only NaN in a run has the mean NaN, and products of 0.
        """
        cdef Run run = self.run
        cdef Py_ssize_t i
        means, products = np.empty((len(start), run.width)), np.zeros((len(start), run.width, run.width))
        run.means, run.products = <double*>address(means), <double*>address(products)
        with nogil:
            for i in range(start.shape[0]):
                run.rows, run.weights, run.size = &rows[start[i]], &weights[start[i]], count[i]
                if avx2():
                    find_moments_avx2(&run)
                else:
                    find_moments_portable(&run)
                run.means += run.width
                run.products += run.width * run.width
        return means, products


def own_keys(Keys keys not None, const int64_t[::1] rules, const int64_t[::1] rows):
    """The key of each of `rows` under the rule beside it."""
    result = np.empty(rules.shape[0])
    cdef double[::1] out = result
    cdef Py_ssize_t i
    cdef uint32_t row
    with nogil:
        for i in range(rules.shape[0]):
            row = rows[i]
            keys.fill(rules[i], &row, 1, &out[i])
    return result
