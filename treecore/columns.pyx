"""Encoded columns as the kernels read them: in place, whatever their strides."""

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdlib cimport calloc, free


cdef int dtype_of(const Py_buffer* view) except -1:
    cdef char letter = view.format[1] if view.format[0] in b"<=@" else view.format[0]
    if letter == c"d":
        return FLOAT64
    if letter == c"f":
        return FLOAT32
    if letter == c"b" or letter == c"?":
        return INT8
    if letter == c"i" or letter == c"l" or letter == c"q":
        return INT64 if view.itemsize == 8 else INT32
    raise TypeError("columns must be native float64, float32, int64, int32, int8 or bool")


cdef class Columns(Keys):
    """A view of a (rows, columns) array, or of a list of equally long arrays. Threads may share it.

    As `Keys`, rule j is column j.
    """

    def __cinit__(self, data, Py_ssize_t n_rows):
        cdef bint listed = isinstance(data, list)
        cdef Py_buffer* view = NULL
        cdef Py_ssize_t j
        self.n_rows = n_rows
        self.n_columns = len(data) if listed else data.shape[1]
        self.columns = <Strided*>calloc(self.n_columns + 1, sizeof(Strided))
        self.views = <Py_buffer*>calloc(self.n_columns + 1 if listed else 1, sizeof(Py_buffer))
        if self.columns == NULL or self.views == NULL:
            raise MemoryError()
        if not listed:
            view = self._hold(data, 2)
            self.row_bytes = view.strides[0] if view.strides[0] == view.itemsize * self.n_columns else 0
        for j in range(self.n_columns):
            if listed:
                view = self._hold(data[j], 1)
            self.columns[j].data = <const char*>view.buf + (0 if listed else j * view.strides[1])
            self.columns[j].step = view.strides[0]
            self.columns[j].dtype = dtype_of(view)

    def __dealloc__(self):
        for j in range(self.n_views):
            PyBuffer_Release(&self.views[j])
        free(self.views)
        free(self.columns)

    cdef Py_buffer* _hold(self, array, int ndim) except NULL:
        cdef Py_buffer* view = &self.views[self.n_views]
        PyObject_GetBuffer(array, view, PyBUF_RECORDS_RO)
        self.n_views += 1
        if view.ndim != ndim or view.shape[0] != self.n_rows:
            raise ValueError(f"every column must have {self.n_rows} rows")
        return view

    cdef void fill(self, Py_ssize_t rule, const uint32_t* rows, Py_ssize_t size, double* out) noexcept nogil:
        cdef Strided column = self.columns[rule]
        cdef Py_ssize_t i
        for i in range(size):
            out[i] = cell(&column, rows[i])
