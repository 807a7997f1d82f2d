cdef void* address(array) except? NULL


cdef class Scratch:
    cdef list arrays
    cdef void* zeros(self, Py_ssize_t count, Py_ssize_t itemsize) except NULL
    cdef void* hold(self, array, dtype) except? NULL


cdef class Growing:
    cdef char* data
    cdef Py_ssize_t size, capacity, itemsize
    cdef object dtype
    cdef void* extend(self, Py_ssize_t count) except NULL nogil
