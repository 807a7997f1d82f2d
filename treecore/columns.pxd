from libc.stdint cimport int8_t, int32_t, int64_t, uint32_t

from treecore.cpu cimport prefetch_far
from treecore.keys cimport Keys


cdef enum:
    FLOAT64, FLOAT32, INT64, INT32, INT8


cdef struct Strided:
    const char* data
    Py_ssize_t step
    int dtype


cdef inline double cell(const Strided* column, Py_ssize_t row) noexcept nogil:
    cdef const char* at = column.data + row * column.step
    if column.dtype == FLOAT64:
        return (<const double*>at)[0]
    if column.dtype == FLOAT32:
        return (<const float*>at)[0]
    if column.dtype == INT64:
        return <double>(<const int64_t*>at)[0]
    if column.dtype == INT32:
        return (<const int32_t*>at)[0]
    return (<const int8_t*>at)[0]


cdef inline bint differs(double value, double usual) noexcept nogil:
    """Two gaps do not."""
    return (value != usual) & ((value == value) | (usual == usual))


cdef inline void read(const Strided* column, Py_ssize_t start, Py_ssize_t size, double* out) noexcept nogil:
    cdef Strided own = column[0]
    cdef Py_ssize_t i
    if own.dtype == FLOAT64:  # the usual case gets a loop with no test in it
        for i in range(size):
            out[i] = cell(&own, start + i)
    else:
        for i in range(size):
            out[i] = cell(&own, start + i)


cdef class Columns(Keys):
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef Strided* columns
    cdef Py_buffer* views
    cdef Py_ssize_t n_views
    cdef Py_ssize_t row_bytes  # if the rows lie one after another in a single block, else 0
    cdef Py_buffer* _hold(self, array, int ndim) except NULL
    cdef void fill(self, Py_ssize_t rule, const uint32_t* rows, Py_ssize_t size, double* out) noexcept nogil

    cdef inline void fetch(self, Py_ssize_t start, Py_ssize_t size, Py_ssize_t part, Py_ssize_t n_parts) noexcept nogil:
        """Prefetch one of several parts of some rows, in memory order: reading them by column would wait on each."""
        cdef Py_ssize_t lines = min(size, self.n_rows - start) * self.row_bytes // 64, line
        if self.row_bytes <= 64 * n_parts:
            for line in range(part * lines // n_parts, (part + 1) * lines // n_parts):
                prefetch_far(self.columns[0].data + start * self.row_bytes + 64 * line)
