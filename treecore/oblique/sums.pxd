from libc.stdint cimport int32_t, int64_t, uint32_t

from treecore.columns cimport FLOAT64, Columns, Strided, cell
from treecore.keys cimport Keys
from treecore.memory cimport Scratch
from treecore.rule cimport Lists, gap_of


cdef enum:
    SUM_BLOCK = 128  # rows that stay in the first cache while every term visits them


cdef struct Terms:
    # One weighted sum. See `Sums` in treecore_py/model/trees.py.
    Py_ssize_t size
    const int32_t* column
    const double* weight
    const double* fill


cdef inline void add_term(
    const Terms* terms, Py_ssize_t term, const Strided* columns, const Lists* codes,
    const uint32_t* rows, Py_ssize_t size, double* out,
) noexcept nogil:
    cdef Py_ssize_t i, j = terms.column[term]
    cdef Strided column = columns[j]
    cdef double value, weight = terms.weight[term], fill = terms.fill[term]
    if column.dtype == FLOAT64 and codes.start[j] == codes.start[j + 1]:  # the usual case needs no lookup
        for i in range(size):
            value = cell(&column, rows[i])
            out[i] += weight * (value if value == value else fill)
    else:
        for i in range(size):
            value = cell(&column, rows[i])
            out[i] += weight * (value if gap_of(codes, j, value) < 0 else fill)


cdef inline void evaluate(
    const Terms* terms, const Strided* columns, const Lists* codes,
    const uint32_t* rows, Py_ssize_t size, double* out,
) noexcept nogil:
    """Write the sum for `rows[i]` to `out[i]`. Fitting and prediction both come here."""
    cdef Py_ssize_t i, term, block
    while size > 0:
        block = min(size, SUM_BLOCK)
        for i in range(block):
            out[i] = 0
        for term in range(terms.size):
            add_term(terms, term, columns, codes, rows, block, out)
        rows += block
        out += block
        size -= block


cdef class SumKeys(Keys):
    cdef Scratch scratch
    cdef Columns columns
    cdef Lists codes
    cdef const int64_t* start
    cdef Terms terms
    cdef void fill(self, Py_ssize_t rule, const uint32_t* rows, Py_ssize_t size, double* out) noexcept nogil
