"""Memory for kernels, owned by Python objects: nothing leaks, and running out raises MemoryError."""

import numpy as np

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

cdef enum:
    CACHE_LINE = 64


cdef void* address(array) except? NULL:
    """The first byte of a C-contiguous array. The caller keeps the array alive."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* first = view.buf
    PyBuffer_Release(&view)
    return first


cdef class Scratch:
    """Hands out raw pointers that stay valid for as long as it lives."""

    def __cinit__(self):
        self.arrays = []

    cdef void* zeros(self, Py_ssize_t count, Py_ssize_t itemsize) except NULL:
        """Zeroed room that starts on a cache line. Pages that are never touched cost nothing."""
        array = np.zeros(<object>count * itemsize + CACHE_LINE, np.uint8)
        self.arrays.append(array)
        return <void*>((<size_t>address(array) + CACHE_LINE - 1) & ~<size_t>(CACHE_LINE - 1))

    cdef void* hold(self, array, dtype) except? NULL:
        """The data of `array`, copied only if it is not aligned, C-contiguous `dtype`; NULL for None."""
        if array is None:
            return NULL
        array = np.ascontiguousarray(array, dtype)
        if not array.flags.aligned:  # it may lie anywhere in a message
            array = array.copy()
        self.arrays.append(array)
        return address(array)


cdef class Growing:
    """An array whose final length is not known when a kernel starts. For one thread at a time."""

    def __cinit__(self, dtype):
        self.dtype = np.dtype(dtype)
        self.itemsize = self.dtype.itemsize
        self.extend(0)

    def __dealloc__(self):
        free(self.data)

    cdef void* extend(self, Py_ssize_t count) except NULL nogil:
        """Room for `count` more items, not initialised. Earlier pointers into the array become invalid."""
        cdef char* moved
        if self.size + count >= self.capacity:
            moved = <char*>realloc(self.data, (2 * (self.size + count) + 16) * self.itemsize)
            if moved == NULL:
                with gil:
                    raise MemoryError()
            self.data, self.capacity = moved, 2 * (self.size + count) + 16
        self.size += count
        return self.data + (self.size - count) * self.itemsize

    def append(self, items):
        items = np.ascontiguousarray(items, self.dtype)
        memcpy(self.extend(items.size), address(items), items.nbytes)

    def to_array(self):
        """A copy."""
        array = np.empty(self.size, self.dtype)
        memcpy(address(array), self.data, self.size * self.itemsize)
        return array
