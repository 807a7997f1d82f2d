from libc.stdint cimport int64_t, uint32_t, uint64_t

from treecore.memory cimport Scratch
from treecore.split.members cimport Members
from treecore.split.scan cimport Buckets, Levels


cdef class Criterion:
    cdef Scratch memory
    cdef Members members
    # Where a bucket's rows are: summed in `dense` (codes, width), or else listed in `items` from its tag.
    cdef const double* dense
    cdef const uint64_t* items
    # The bucket of a thin column's usual code is summed in `usual` instead. Other keys have -1.
    cdef int64_t usual_code
    cdef double* usual
    cdef double bar  # the gain that the key has to beat
    cdef double min_count
    cdef Py_ssize_t few_levels
    cdef double* running
    cdef double* left
    cdef double* shares
    cdef int prepare(self) noexcept nogil
    cdef void set_usual(self, uint32_t code, const uint64_t* others, Py_ssize_t size) noexcept nogil
    cdef void gains(self, Buckets* buckets, uint32_t gaps, int direction) noexcept nogil
    cdef void rank(self, Levels* levels, Py_ssize_t size) noexcept nogil


# The two callbacks of a `Search`.
cdef inline void criterion_gains(void* criterion, Buckets* buckets, uint32_t gaps, int direction) noexcept nogil:
    (<Criterion>criterion).gains(buckets, gaps, direction)


cdef inline void criterion_rank(void* criterion, Levels* levels, Py_ssize_t size) noexcept nogil:
    (<Criterion>criterion).rank(levels, size)
