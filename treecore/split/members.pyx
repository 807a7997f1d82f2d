"""A node's row statistics, gathered once and then read for every key."""

import numpy as np

from libc.math cimport INFINITY, fabs

from treecore.maths cimport logarithm, xlogx

CRITERIA = {
    "squared_error": SQUARED,
    "gini": SQUARED,
    "entropy": ENTROPY,
    "poisson": POISSON,
    "absolute_error": ABSOLUTE,
    "rank_mutual_information": RANK_INFORMATION,
    "rank_gini": RANK_GINI,
}

cdef enum:
    FEW_ROWS = 7


cdef class Members:
    """Reads a `RowStatistics`, for nodes of up to `capacity` rows. One per thread."""

    def __init__(self, statistics, Py_ssize_t capacity, bint centred):
        self.memory = Scratch()
        self.criterion, self.centred, self.ordered = CRITERIA[statistics.criterion], centred, statistics.ordered
        self.n_outputs = self.width = statistics.width
        self.all_responses = <const double*>self.memory.hold(statistics.response, np.float64)
        self.all_values = <const double*>self.memory.hold(statistics.values, np.float64)
        self.all_labels = <const int32_t*>self.memory.hold(statistics.labels, np.int32)
        self.all_ranks = <const uint32_t*>self.memory.hold(statistics.ranks, np.uint32)
        self.pairs = <Pair*>self.memory.zeros(capacity + 1, sizeof(Pair))
        self.totals = <double*>self.memory.zeros(2 * self.width, sizeof(double))
        self.centre = self.totals + self.width
        if self.all_labels != NULL:
            self.labels = <int32_t*>self.memory.zeros(capacity + self.width, sizeof(int32_t))
            self.renumbered = self.labels + capacity
            self.prices = <Price*>self.memory.zeros(self.width, sizeof(Price))
        elif self.all_values != NULL:
            self.vectors = <double*>self.memory.zeros(capacity * self.width, sizeof(double))

    cdef bint load(self, const uint32_t* rows, const double* weights, Py_ssize_t size) noexcept nogil:
        """Take a node's rows, and say whether their targets differ at all."""
        self.rows, self.weights, self.size, self.scale = rows, weights, size, 1
        if self.all_labels != NULL:
            return self.load_classes()
        self.scalar = self.all_values == NULL
        cdef bint varied = self.load_responses()
        return varied if self.scalar else self.load_vectors()

    cdef bint load_responses(self) noexcept nogil:
        cdef double first = self.all_responses[self.rows[0]], weight = 0, total = 0, squares = 0, centre, value
        cdef bint varied = False
        cdef Pair* pairs = self.pairs
        cdef Py_ssize_t i
        for i in range(self.size):
            value = self.all_responses[self.rows[i]]
            pairs[i] = Pair(self.weights[i], value)
            weight += self.weights[i]
            total += self.weights[i] * (value - first)
            varied |= value != first
        self.mean = first + total / weight
        centre, total = self.mean if self.centred else 0, 0
        for i in range(self.size):
            value = pairs[i].total - centre
            pairs[i].total = value * pairs[i].weight
            total += pairs[i].total
            squares += value * pairs[i].total
        self.sum, self.impurity = Sum(self.size, weight, total), squares
        return varied

    cdef bint load_classes(self) noexcept nogil:
        cdef double* totals = self.totals
        cdef double weight = 0, rank = 0, squares = 0, entropy = 0, low = 0, high = 0, centre
        cdef Py_ssize_t size = self.size, i, k, width = 0
        cdef const double* weights = self.weights
        cdef int32_t* labels = self.labels
        cdef Pair* pairs = self.pairs
        for k in range(self.n_outputs):
            totals[k] = 0
        for i in range(size):
            labels[i] = self.all_labels[self.rows[i]]
        if self.n_outputs == 2:  # sums in memory would wait on one another
            for i in range(size):
                low += weights[i] * (1 - labels[i])
                high += weights[i] * labels[i]
            totals[0], totals[1] = low, high
        else:
            for i in range(size):
                totals[labels[i]] += weights[i]
        for k in range(self.n_outputs):
            self.renumbered[k], totals[width] = width, totals[k]
            weight += totals[k]
            rank += k * totals[k]
            squares += totals[k] * totals[k]
            width += totals[k] > 0
        self.width, self.mean, self.sum = width, rank / weight, Sum(self.size, weight, 0)
        self.impurity = weight - squares / weight
        if width < 2:
            return False
        if self.criterion == ENTROPY or self.criterion == RANK_INFORMATION:
            for k in range(width):
                entropy += xlogx(totals[k])
            self.impurity = xlogx(weight) - entropy
        # Gini on two classes is twice the squared error of 0 and 1.
        self.scalar = width == 2 and self.criterion == SQUARED
        self.scale = 2 if self.scalar else 1
        if width < self.n_outputs and self.scalar:
            self.renumber()
        centre = totals[1] / weight if self.scalar else self.mean
        for i in range(size):
            pairs[i] = Pair(weights[i], weights[i] * (labels[i] - centre))
        if width < self.n_outputs and not self.scalar:
            self.renumber()
        return True

    cdef void renumber(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.size):
            self.labels[i] = self.renumbered[self.labels[i]]

    cdef bint load_vectors(self) noexcept nogil:
        cdef Py_ssize_t i, k, width = self.width
        cdef const double* first = self.all_values + self.rows[0] * width
        cdef const double* values
        cdef double* vector
        cdef double weight, value, impurity = 0
        cdef bint varied = False
        for k in range(width):
            self.centre[k] = self.totals[k] = 0
        for i in range(self.size):
            values, weight = self.all_values + self.rows[i] * width, self.weights[i]
            for k in range(width):
                self.centre[k] += weight * (values[k] - first[k])
                varied |= values[k] != first[k]
        for k in range(width):
            self.centre[k] = first[k] + self.centre[k] / self.sum.weight
        for i in range(self.size):
            values, weight = self.all_values + self.rows[i] * width, self.weights[i]
            vector = self.vectors + i * width
            for k in range(width):
                value = values[k] - self.centre[k]
                if self.criterion == SQUARED:
                    vector[k] = weight * value
                    impurity += vector[k] * value
                elif self.criterion == POISSON:  # half the chi-square stands in for the deviance
                    vector[k] = weight * values[k]
                    impurity += weight * value * value / (2 * self.centre[k]) if value else 0
                else:
                    vector[k] = values[k]
                    impurity += weight * fabs(value)
                self.totals[k] += vector[k]
        self.impurity = impurity
        return varied

    cdef double ceiling(self) noexcept nogil:
        """A gain that no key can beat, so that the search may end on reaching it."""
        cdef double best = 0, weight, total
        cdef Pair* pairs = self.pairs
        cdef double value[FEW_ROWS]
        cdef Py_ssize_t i, j
        if self.criterion != SQUARED and self.criterion != ENTROPY or not self.centred:
            return 0 if self.size == 2 else INFINITY
        if self.all_labels != NULL or not self.scalar or not 2 < self.size <= FEW_ROWS:
            return self.impurity
        for i in range(self.size):
            value[i] = self.all_responses[self.rows[i]]
        for i in range(self.size):  # the best split of all is one on the response itself
            weight = total = 0
            for j in range(self.size):
                weight += pairs[j].weight * (value[j] < value[i])
                total += pairs[j].total * (value[j] < value[i])
            best = max(best, total * total * self.sum.weight / (weight * (self.sum.weight - weight) + 1e-300))
        return best

    cdef void price_classes(self) noexcept nogil:
        """Gini's price is the squared distance from the node's shares. Chi-square bounds entropy's other side."""
        cdef double share, distance
        cdef Py_ssize_t k
        for k in range(self.width):
            share = self.totals[k] / self.sum.weight
            distance = 2 - 2 * share - self.impurity / self.sum.weight + 1e-15
            self.prices[k] = Price(distance, distance)
            if self.criterion == ENTROPY:
                self.prices[k] = Price(1e-15 - logarithm(share), 1 / share - 1)

    cdef void leading_response(self, double* out) noexcept nogil:
        """One number per row; for classes with no order, the first principal component of their indicators."""
        cdef double* axis = self.centre
        cdef double along, largest
        cdef Py_ssize_t i, k, _
        if self.all_labels == NULL or self.ordered:
            for i in range(self.size):
                out[i] = self.all_labels[self.rows[i]] if self.all_labels else self.all_responses[self.rows[i]]
            return
        for k in range(self.width):
            axis[k] = k
        for _ in range(12):
            along = largest = 0
            for k in range(self.width):
                along += self.totals[k] * axis[k] / self.sum.weight
            for k in range(self.width):
                axis[k] = self.totals[k] * (axis[k] - along)
                largest = max(largest, fabs(axis[k]))
            for k in range(self.width):
                axis[k] /= largest + 1e-300
        for i in range(self.size):
            out[i] = axis[self.labels[i]]
