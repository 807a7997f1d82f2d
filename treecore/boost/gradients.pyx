"""Each row's gradient and hessian, and their rounding to integers."""

import numpy as np

from libc.string cimport memset

from treecore.cpu cimport AVX2, PORTABLE, avx2
from treecore.maths cimport exponential, from_word, logarithm, to_integer, to_word
from treecore.memory cimport address
from treecore.team cimport Task

cdef enum:
    SQUARED, QUANTILE, HUBER, POISSON, GAMMA, LOGISTIC, SOFTMAX, ORDINAL

LOSSES = {
    "squared_error": SQUARED, "quantile": QUANTILE, "huber": HUBER, "poisson": POISSON, "gamma": GAMMA,
    "logistic": LOGISTIC, "softmax": SOFTMAX, "ordinal": ORDINAL,
}

cdef enum:
    BLOCK = 512
    ROWS_PER_TASK = 8 * BLOCK
    SERIAL_ROWS = 12_000


cdef inline double sigmoid(double x) noexcept nogil:
    return 1 / (1 + exponential(-x))


cdef inline void normalise(Gradients self, Py_ssize_t first, Py_ssize_t size) noexcept nogil:
    """The log of the sum of the exponentials of each row's scores."""
    cdef double top[BLOCK]
    cdef double total[BLOCK]
    cdef const double* scores
    cdef Py_ssize_t i, k
    for i in range(size):
        top[i], total[i] = self.scores[first + i], 0
    for k in range(self.n_outputs):
        scores = self.scores + k * self.n_rows + first
        for i in range(size):
            top[i] = scores[i] if scores[i] > top[i] else top[i]
    for k in range(self.n_outputs):
        scores = self.scores + k * self.n_rows + first
        for i in range(size):
            total[i] += exponential(scores[i] - top[i])
    for i in range(size):
        self.normalisers[first + i] = top[i] + logarithm(total[i])


cdef inline void slopes(Gradients self, Py_ssize_t first, Py_ssize_t size, double* g, double* h) noexcept nogil:
    """The negative gradient and the hessian of some rows."""
    cdef const double* y = self.y + first
    cdef const double* score = self.scores + self.output * self.n_rows + first
    cdef double setting = self.settings[0], p, q, own = self.output
    cdef Py_ssize_t i
    if self.loss == SQUARED:
        for i in range(size):
            g[i], h[i] = y[i] - score[i], 1
    elif self.loss == QUANTILE:
        for i in range(size):
            g[i], h[i] = (setting if y[i] > score[i] else 0) + (setting - 1 if y[i] < score[i] else 0), 1
    elif self.loss == HUBER:  # the curvature of the parabola that touches the loss from above
        for i in range(size):
            p = abs(y[i] - score[i])
            h[i] = setting / p if p > setting else 1
            g[i] = (y[i] - score[i]) * h[i]
    elif self.loss == POISSON:
        for i in range(size):
            h[i] = exponential(score[i])
            g[i] = y[i] - h[i]
    elif self.loss == GAMMA:  # the expected hessian
        for i in range(size):
            g[i], h[i] = y[i] * exponential(-score[i]) - 1, 1
    elif self.loss == LOGISTIC:
        for i in range(size):
            p = sigmoid(score[i])
            g[i], h[i] = y[i] - p, p * (1 - p)
    elif self.loss == SOFTMAX:  # each class's step is damped, since all of them move at once
        if self.output == 0:
            normalise(self, first, size)
        for i in range(size):
            p = exponential(score[i] - self.normalisers[first + i])
            g[i], h[i] = (1.0 if y[i] == own else 0.0) - p, setting * p * (1 - p)
    else:  # the settings are the cuts, between -inf and +inf
        for i in range(size):
            g[i], h[i] = self.settings[<int>y[i]], self.settings[<int>y[i] + 1]
        for i in range(size):
            p, q = sigmoid(score[i] - g[i]), sigmoid(score[i] - h[i])
            g[i], h[i] = 1 - p - q, p * (1 - p) + q * (1 - q)


cdef inline void compute_block(Gradients self, Py_ssize_t first, Py_ssize_t size, Tally* tally) noexcept nogil:
    cdef double g[BLOCK]
    cdef double h[BLOCK]
    cdef Slope* out = <Slope*>self.rows + first
    cdef int64_t top_total = to_word(tally.top_total), top_weight = to_word(tally.top_weight)
    cdef Py_ssize_t i
    slopes(self, first, size, g, h)
    if self.weights != NULL:
        for i in range(size):
            g[i] *= self.weights[first + i]
            h[i] *= self.weights[first + i]
    for i in range(size):
        out[i].total, out[i].weight = g[i], h[i]
        top_total = max(top_total, <int64_t>to_word(abs(g[i])))
        top_weight = max(top_weight, <int64_t>to_word(h[i]))
    tally.top_total, tally.top_weight = from_word(top_total), from_word(top_weight)


cdef inline void quantise_block(Gradients self, Py_ssize_t first, Py_ssize_t size, Tally* tally) noexcept nogil:
    cdef Bin* rows = self.rows + first
    cdef Grid grid = self.grid
    cdef int64_t total, weight, magnitudes = 0, weights = 0, squares = 0
    cdef double g, unit = self.unit
    cdef Py_ssize_t i
    for i in range(size):
        g = from_word(rows[i].total)
        total = to_integer(g * grid.total_scale)
        weight = to_integer(from_word(rows[i].mass) * grid.weight_scale)
        magnitudes += total if total > 0 else -total
        weights += weight
        squares += to_integer((g * unit) * (g * unit))
        rows[i].total, rows[i].mass = total, ((weight if weight > 0 else 1) << grid.count_bits) + 1
    tally.magnitude += magnitudes
    tally.weight += weights
    tally.squares += squares


cdef inline void work(Gradients self, Py_ssize_t task, int thread) noexcept nogil:
    cdef Py_ssize_t first = task * ROWS_PER_TASK, stop = min(first + ROWS_PER_TASK, self.n_rows)
    while first < stop:
        if self.computing:
            compute_block(self, first, min(<Py_ssize_t>BLOCK, stop - first), &self.tallies[thread])
        if self.quantising:
            quantise_block(self, first, min(<Py_ssize_t>BLOCK, stop - first), &self.tallies[thread])
        first += BLOCK


cdef AVX2 work_avx2(void* self, Py_ssize_t task, int thread) noexcept nogil:
    work(<Gradients>self, task, thread)


cdef PORTABLE work_portable(void* self, Py_ssize_t task, int thread) noexcept nogil:
    work(<Gradients>self, task, thread)


cdef class Gradients:
    """Reads `y`, `weights` (or None) and `scores` (outputs, rows); writes `slopes`, float64 (rows, 2).

    All four are C-contiguous float64 and are used in place. Softmax also needs room for one number per row.
    """

    def __init__(self, loss, y, weights, scores, slopes, normalisers, Team team):
        self.memory, self.team, self.loss = Scratch(), team, LOSSES[loss]
        self.n_outputs, self.n_rows = scores.shape
        self.y = <const double*>self.memory.hold(y, np.float64)
        self.weights = <const double*>self.memory.hold(weights, np.float64)
        self.scores = <double*>self.memory.hold(scores, np.float64)
        self.rows = <Bin*>self.memory.hold(slopes, np.float64)
        self.normalisers = <double*>self.memory.hold(normalisers, np.float64)
        self.tallies = <Tally*>self.memory.zeros(team.size, sizeof(Tally))

    cdef void run(self, bint computing, bint quantising) noexcept nogil:
        """One pass over the rows, which leaves its sums in the first tally."""
        cdef Tally* tally = self.tallies
        cdef int thread
        self.computing, self.quantising = computing, quantising
        memset(self.tallies, 0, self.team.size * sizeof(Tally))
        self.team.run(
            <Task>work_avx2 if avx2() else <Task>work_portable, <void*>self,
            (self.n_rows + ROWS_PER_TASK - 1) // ROWS_PER_TASK, self.n_rows > SERIAL_ROWS,
        )
        for thread in range(1, self.team.size):
            tally.top_total = max(tally.top_total, self.tallies[thread].top_total)
            tally.top_weight = max(tally.top_weight, self.tallies[thread].top_weight)
            tally.magnitude += self.tallies[thread].magnitude
            tally.weight += self.tallies[thread].weight
            tally.squares += self.tallies[thread].squares

    def compute(self, Py_ssize_t output, settings):
        """Write one output's slopes, and return the largest |gradient| and hessian.

        `settings` (float64) holds the loss's constants. A round of softmax starts with output 0.
        While `quantise` keeps getting the same grid, its work is done here too, which saves a pass.
        """
        self.output, self.settings, self.held_settings = output, <const double*>address(settings), settings
        with nogil:
            self.run(True, self.steady)
        return self.tallies.top_total, self.tallies.top_weight

    def quantise(self, grid, double unit):
        """Turn the slopes into integers, in place.

        Returns the sums of those integers' magnitudes, and that of the rounded (gradient * unit)**2.
        """
        cdef bint guessed = self.steady
        self.steady = grid == self.last_grid and unit == self.unit
        self.grid, self.last_grid, self.unit = read_grid(grid), grid, unit
        if not (guessed and self.steady):
            with nogil:
                self.run(guessed, True)
        return self.tallies.magnitude, self.tallies.weight, self.tallies.squares
