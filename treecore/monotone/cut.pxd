from libc.stdint cimport int32_t

from treecore.memory cimport Growing


cdef struct Pair:
    # The value at `below` must not exceed the value at `above`.
    int32_t below
    int32_t above


cdef struct Arc:
    int32_t to
    int32_t slot        # its spare capacity is spare[slot], and that of its reverse is spare[slot ^ 1]


cdef struct Vertex:
    double excess       # negative for a deficit
    double slack        # a deficit no larger than this is rounding error
    int32_t first       # its arcs are first:stop
    int32_t stop
    int32_t next        # the first arc not yet found useless in this phase
    int32_t distance    # to the nearest deficit, or -1 if none can be reached


cdef class Network:
    cdef Growing vertex_room, arc_room, spare_room, queue_room
    cdef Vertex* vertices
    cdef Arc* arcs
    cdef double* spare
    cdef int32_t* queue
    cdef int32_t* path

    cdef int reserve(self, Py_ssize_t size, Py_ssize_t n_pairs) except -1 nogil
    cdef void cut(self, Py_ssize_t size, const Pair* pairs, Py_ssize_t n_pairs) noexcept nogil
    cdef void _link(self, Py_ssize_t size, const Pair* pairs, Py_ssize_t n_pairs) noexcept nogil
    cdef Py_ssize_t _measure(self, Py_ssize_t size) noexcept nogil
    cdef void _drain(self, int32_t source) noexcept nogil
