# The seam between the splitter and the split kinds that derive a key: oblique sums and aggregates.
from libc.stdint cimport uint32_t, uint64_t


cdef struct Sample:
    # Some or all of the rows of the node being split, each once, in ascending order.
    Py_ssize_t size
    const uint32_t* rows
    const double* weights     # by position in `rows`
    const double* response    # by position: the number, class rank or first principal component
    uint64_t seed             # the node's own, whatever the thread


cdef class Judge:
    cdef int depth  # of the node

    cdef Sample sample(self, Py_ssize_t most) noexcept nogil
    cdef double score(self, const double* keys, int direction) noexcept nogil


cdef class Keys:
    cdef void fill(self, Py_ssize_t rule, const uint32_t* rows, Py_ssize_t size, double* out) noexcept nogil


cdef class KeySearch(Keys):
    cdef int propose(self, Judge judge) except -1 nogil
    cdef Py_ssize_t candidate(self, int which, int* direction) noexcept nogil
    cdef Py_ssize_t keep(self, int which) except -2 nogil
