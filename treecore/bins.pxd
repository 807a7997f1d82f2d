from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from treecore.columns cimport Columns
from treecore.memory cimport Scratch
from treecore.rule cimport Lists


cdef enum:
    BIN_BLOCK = 256  # rows that `encode` takes at once


cdef struct Axis:
    # Codes below n_values are bins, or levels. Code n_values is NaN; the missing-value codes follow it.
    int32_t column
    uint32_t n_values
    uint32_t n_gaps
    bint unordered
    const double* edges   # bin b holds the values in (edges[b - 1], edges[b]]; the last one has no upper end


cdef class Bins:
    cdef readonly Py_ssize_t size
    cdef Axis* axes
    cdef Lists codes
    cdef Scratch memory
    cdef void code(self, const Axis* own, double* values, Py_ssize_t size, uint32_t* out) noexcept nogil
    cdef void encode(
        self, Columns columns, Py_ssize_t axis, Py_ssize_t start, Py_ssize_t size, uint32_t* out
    ) noexcept nogil


cdef inline Lists hold_lists(Scratch memory, lists):
    return Lists(
        <const int64_t*>memory.hold(lists.start, "int64"), <const double*>memory.hold(lists.items, "float64")
    )


cdef inline void narrow(const uint32_t* codes, Py_ssize_t size, uint8_t* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        out[i] = <uint8_t>codes[i]
