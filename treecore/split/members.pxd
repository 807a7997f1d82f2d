from libc.stdint cimport int32_t, uint32_t, uint64_t

from treecore.memory cimport Scratch
from treecore.split.scan cimport Sum


cdef enum:
    SQUARED, ENTROPY, POISSON, ABSOLUTE, RANK_INFORMATION, RANK_GINI


cdef struct Pair:
    double weight, total


cdef struct Price:
    # What a unit of weight can add to the gain of a split: on its own side, and at most on the other.
    double own, other


cdef class Members:
    cdef Scratch memory
    # The target, by row.
    cdef int criterion
    cdef Py_ssize_t n_outputs
    cdef const double* all_responses
    cdef const double* all_values
    cdef const int32_t* all_labels
    cdef const uint32_t* all_ranks
    cdef bint centred, ordered
    # The node, by position.
    cdef Py_ssize_t size, width
    cdef const uint32_t* rows
    cdef const double* weights
    cdef Pair* pairs            # the weight, and the weight times the centred response
    cdef int32_t* labels        # numbered among the classes present, which are `width`
    cdef double* vectors        # (size, width), weighted, and centred for squared error
    cdef double* totals         # (width,)
    cdef Sum sum
    cdef double mean, impurity
    cdef double scale           # from the gain on `pairs` to the criterion's
    cdef bint scalar            # `pairs` say all there is to say
    cdef int32_t* renumbered
    cdef double* centre
    cdef Price* prices          # by class present
    cdef bint load(self, const uint32_t* rows, const double* weights, Py_ssize_t size) noexcept nogil
    cdef bint load_responses(self) noexcept nogil
    cdef bint load_classes(self) noexcept nogil
    cdef void renumber(self) noexcept nogil
    cdef bint load_vectors(self) noexcept nogil
    cdef double ceiling(self) noexcept nogil
    cdef void price_classes(self) noexcept nogil
    cdef void leading_response(self, double* out) noexcept nogil
