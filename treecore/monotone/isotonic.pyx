"""Weighted isotonic regression on any partial order, by recursive minimum cuts."""

import numpy as np

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy

from treecore.monotone.cut cimport Vertex
from treecore.monotone.room cimport clamp, room

cdef double ROUNDING = 1e-13
cdef double LEAST_WEIGHT = 1e-100  # as a share of the largest

cdef enum:
    LOWER = 1
    UPPER = 2
    NEVER_RISES = 1
    NEVER_FALLS = 2


def isotonic(values, weights, pairs):
    """The least-squares fit to `values` (points, width) in which row i <= row j for each (i, j) of `pairs`.

    Number the points so that i < j in every pair. Neighbouring columns that are in order stay in order.

    >>> from treecore.monotone.isotonic import isotonic
    >>> isotonic([[4.0], [0.0], [5.0]], [1, 3, 1], [(0, 1), (1, 2)]).ravel().tolist()
    [1.0, 1.0, 5.0]
    """
    fitted = np.array(np.transpose(values), np.float64, order="C")
    pairs = np.asarray(pairs, np.int32).reshape(-1, 2)
    cdef double[:, ::1] table = fitted
    cdef const double[::1] weight = np.ascontiguousarray(weights, np.float64)
    cdef Py_ssize_t k, width = table.shape[0], size = table.shape[1]
    if len(weight) != size or not all(np.all(a < b) for a, b in [(-1, pairs), (pairs, size), pairs.T]):
        raise ValueError("each point needs a weight, and each pair (i, j) needs 0 <= i < j < points")
    if not pairs.size or not width:
        return fitted.T
    cdef const int32_t[:, ::1] ordered = np.ascontiguousarray(pairs[np.argsort(pairs[:, 0], kind="stable")])
    cdef signed char[::1] steps = np.zeros(width, np.int8)
    cdef Isotonic solver = Isotonic()
    with nogil:
        find_steps(&table[0, 0], width, size, &steps[0])
        for k in range(width):
            solver.solve(&table[k, 0], &weight[0], size, <const Pair*>&ordered[0, 0], ordered.shape[0])
        keep_steps(&table[0, 0], width, size, &steps[0])
    return fitted.T


cdef void find_steps(
    const double* table, Py_ssize_t width, Py_ssize_t size, signed char* steps
) noexcept nogil:
    """Note how each row of `table` (width, size) stands to the one before."""
    cdef Py_ssize_t i, k
    cdef bint rises, falls
    for k in range(1, width):
        rises = falls = False
        for i in range(k * size, (k + 1) * size):
            rises |= table[i] > table[i - size]
            falls |= table[i] < table[i - size]
        steps[k] = (0 if rises else NEVER_RISES) | (0 if falls else NEVER_FALLS)


cdef void keep_steps(
    double* table, Py_ssize_t width, Py_ssize_t size, const signed char* steps
) noexcept nogil:
    """Undo any crossing of rows that were in order. The min or max of isotonic rows is isotonic."""
    cdef Py_ssize_t i, k
    for k in range(1, width):
        if steps[k] & NEVER_RISES:
            for i in range(k * size, (k + 1) * size):
                table[i] = min(table[i], table[i - size])
        if steps[k] & NEVER_FALLS:
            for i in range(k * size, (k + 1) * size):
                table[i] = max(table[i], table[i - size])


cdef inline int32_t head_of(Point* points, int32_t i) noexcept nogil:
    while points[i].head != i:
        points[i].head = points[points[i].head].head
        i = points[i].head
    return i


cdef class Isotonic:
    """Narrows an interval round each fitted value until it is a point. For one thread at a time.

    Both ends of the intervals always obey the pairs still open, and a pair is closed only once its
    intervals are in order. So the result obeys every pair exactly, whatever was rounded on the way.
    """

    def __cinit__(self):
        self.point_room = Growing((np.void, sizeof(Point)))
        self.pair_room = Growing((np.void, sizeof(Pair)))
        self.network = Network()

    cdef int solve(
        self, double* values, const double* weights, Py_ssize_t size, const Pair* pairs, Py_ssize_t n_pairs
    ) except -1 nogil:
        """Fit `values` in place. The pairs are sorted by `below`, which is less than `above`."""
        cdef Py_ssize_t i
        cdef bint violated = False
        cdef double heaviest = DBL_MIN
        for i in range(n_pairs):
            violated |= values[pairs[i].below] > values[pairs[i].above]
        if not violated:
            return 0
        self.size, self.n_pairs = size, n_pairs
        self.points = <Point*>room(self.point_room, size)
        self.pairs = <Pair*>memcpy(room(self.pair_room, n_pairs), pairs, n_pairs * sizeof(Pair))
        self.network.reserve(size, n_pairs)
        for i in range(size):
            heaviest = max(heaviest, weights[i])
        for i in range(size):
            self.points[i].value, self.points[i].origin = values[i], i
            self.points[i].weight = clamp(weights[i] / heaviest, LEAST_WEIGHT, 1)
            self.points[i].low, self.points[i].high = -INFINITY, INFINITY
        while True:
            self._bound()
            self._retire(values)
            if self.size == 0:
                return 0
            self._pool()
            self._divide()

    cdef void _bound(self) noexcept nogil:
        """No fitted value exceeds all the values at or below it, or falls short of all at or above it."""
        cdef Point* points = self.points
        cdef const Pair* pairs = self.pairs
        cdef Py_ssize_t i
        for i in range(self.size):
            points[i].least = points[i].most = clamp(points[i].value, points[i].low, points[i].high)
        for i in range(self.n_pairs):
            points[pairs[i].above].most = max(points[pairs[i].above].most, points[pairs[i].below].most)
        for i in range(self.n_pairs - 1, -1, -1):
            points[pairs[i].below].least = min(points[pairs[i].below].least, points[pairs[i].above].least)
        for i in range(self.size):
            points[i].low, points[i].high = points[i].least, points[i].most

    cdef void _retire(self, double* values) noexcept nogil:
        """Close the pairs whose intervals are in order, and write out the points that are left in none."""
        cdef Point* points = self.points
        cdef Pair* pairs = self.pairs
        cdef Py_ssize_t i, n_pairs = 0, size = 0
        cdef Pair pair
        for i in range(self.n_pairs):
            pair = pairs[n_pairs] = pairs[i]
            n_pairs += points[pair.below].high > points[pair.above].low
        for i in range(self.size):
            points[i].sides = 0
        for i in range(n_pairs):
            points[pairs[i].below].sides = points[pairs[i].above].sides = 1
        for i in range(self.size):
            values[points[i].origin] = clamp(points[i].value, points[i].low, points[i].high)
            points[i].renumbered = size
            size += points[i].sides
        for i in range(n_pairs):
            pairs[i] = Pair(points[pairs[i].below].renumbered, points[pairs[i].above].renumbered)
        for i in range(self.size):
            points[points[i].renumbered] = points[i]
        self.size, self.n_pairs = size, n_pairs

    cdef void _pool(self) noexcept nogil:
        """Find the components that the open pairs join, and the mean of each."""
        cdef Point* points = self.points
        cdef Point* head
        cdef int32_t i, a, b
        for i in range(self.size):
            points[i].head, points[i].mass, points[i].level, points[i].sides = i, 0, 0, 0
        for i in range(self.n_pairs):
            a, b = head_of(points, self.pairs[i].below), head_of(points, self.pairs[i].above)
            points[max(a, b)].head = min(a, b)
        for i in range(self.size):
            points[i].head = points[points[i].head].head  # a head precedes its members
            head = &points[points[i].head]
            head.mass += points[i].weight
            head.level += points[i].weight * (points[i].value - head.value)
        for i in range(self.size):
            if points[i].head == i:
                points[i].level = points[i].value + points[i].level / points[i].mass

    cdef void _divide(self) noexcept nogil:
        """Cut each component at its mean. One that does not come apart is fitted by that mean."""
        cdef Point* points = self.points
        cdef Vertex* vertices = self.network.vertices
        cdef Py_ssize_t i, n_pairs = 0
        cdef double level
        cdef bint whole
        cdef Pair pair
        for i in range(self.size):
            vertices[i].excess = points[i].weight * (points[i].value - points[points[i].head].level)
            vertices[i].slack = ROUNDING * fabs(vertices[i].excess)
        self.network.cut(self.size, self.pairs, self.n_pairs)
        for i in range(self.size):
            points[points[i].head].sides |= LOWER if vertices[i].distance >= 0 else UPPER
        for i in range(self.size):
            level = clamp(points[points[i].head].level, points[i].low, points[i].high)
            whole = points[points[i].head].sides != LOWER | UPPER
            points[i].high = level if whole | (vertices[i].distance >= 0) else points[i].high
            points[i].low = level if whole | (vertices[i].distance < 0) else points[i].low
        for i in range(self.n_pairs):
            pair = self.pairs[n_pairs] = self.pairs[i]
            n_pairs += points[pair.below].high > points[pair.above].low
        self.n_pairs = n_pairs
