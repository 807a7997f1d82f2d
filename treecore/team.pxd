from libc.stdint cimport int64_t

from treecore.memory cimport Scratch

ctypedef void (*Task)(void* context, Py_ssize_t index, int thread) noexcept nogil


cdef struct Share:
    # Tasks first..first + waiting are unclaimed. A cache line each, so that threads do not slow each other.
    int64_t waiting, first
    int64_t padding[6]


cdef class Team:
    cdef readonly int size
    cdef Scratch memory
    cdef Share* shares
    cdef int64_t* finished
    cdef int64_t closed
    cdef Task task
    cdef void* context
    cdef void run(self, Task task, void* context, Py_ssize_t n_tasks, bint together) noexcept nogil
    cdef void claim(self, int thread) noexcept nogil
