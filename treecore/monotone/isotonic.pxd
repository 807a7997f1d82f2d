from libc.stdint cimport int32_t

from treecore.memory cimport Growing
from treecore.monotone.cut cimport Network, Pair


cdef struct Point:
    double value
    double weight
    double low          # the fitted value lies in [low, high]
    double high
    double least        # the least value at or above it in the order, and the most at or below it
    double most
    double mass         # at the head of a component: its weight, its mean, and the sides of the cut it meets
    double level
    int32_t sides
    int32_t head
    int32_t origin      # its position in the input
    int32_t renumbered


cdef class Isotonic:
    cdef Growing point_room, pair_room
    cdef Network network
    cdef Point* points
    cdef Pair* pairs
    cdef Py_ssize_t size, n_pairs

    cdef int solve(
        self, double* values, const double* weights, Py_ssize_t size, const Pair* pairs, Py_ssize_t n_pairs
    ) except -1 nogil
    cdef void _bound(self) noexcept nogil
    cdef void _retire(self, double* values) noexcept nogil
    cdef void _pool(self) noexcept nogil
    cdef void _divide(self) noexcept nogil


cdef void find_steps(
    const double* table, Py_ssize_t width, Py_ssize_t size, signed char* steps
) noexcept nogil
cdef void keep_steps(
    double* table, Py_ssize_t width, Py_ssize_t size, const signed char* steps
) noexcept nogil
