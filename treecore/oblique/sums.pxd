# Weighted sums of columns. Fitting and prediction both come here, and every path gives the same bits.
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint32_t

from treecore.columns cimport FLOAT64, Columns, Strided, cell
from treecore.cpu cimport prefetch
from treecore.keys cimport Keys
from treecore.memory cimport Scratch
from treecore.rule cimport Lists, gap_of


cdef enum:
    ROWS_AHEAD = 16


cdef struct Terms:
    # One weighted sum. See `Sums` in treecore_py/model/trees.py.
    Py_ssize_t size
    const int32_t* column
    const double* weight
    const double* fill


cdef struct SparseRows:
    # A CSR table, and room to spread out one of its rows. For one thread at a time.
    const int64_t* start
    const int32_t* column
    const double* value
    const double* absent    # by column: what a cell that is left out holds
    double* row             # equal to `absent` between calls


cdef inline bint is_plain(const Terms* terms, const Strided* columns, const Lists* codes) noexcept nogil:
    """Are all its columns float64, with no missing-value codes?"""
    cdef Py_ssize_t term, j
    for term in range(terms.size):
        j = terms.column[term]
        if columns[j].dtype != FLOAT64 or codes.start[j] != codes.start[j + 1]:
            return False
    return True


cdef inline void add_plain(
    const Terms* terms, const Strided* columns, const uint32_t* rows, Py_ssize_t size, double* out
) noexcept nogil:
    """Four rows at a time, with no test for gaps. A row with one, or one left over, gets NaN."""
    cdef Strided column
    cdef double weight, a, b, c, d
    cdef Py_ssize_t i, term, whole = size & ~3
    for i in range(0, whole, 4):
        a = b = c = d = 0
        for term in range(terms.size):
            column, weight = columns[terms.column[term]], terms.weight[term]
            column.dtype = FLOAT64
            prefetch(column.data + column.step * rows[min(i + ROWS_AHEAD + (term & 3), size - 1)])
            a += weight * cell(&column, rows[i])
            b += weight * cell(&column, rows[i + 1])
            c += weight * cell(&column, rows[i + 2])
            d += weight * cell(&column, rows[i + 3])
        out[i], out[i + 1], out[i + 2], out[i + 3] = a, b, c, d
    for i in range(whole, size):
        out[i] = NAN


cdef inline double term_of(const Terms* terms, Py_ssize_t term, double value, const Lists* codes) noexcept nogil:
    """`codes` is NULL where there are none."""
    cdef bint present = value == value if codes == NULL else gap_of(codes, terms.column[term], value) < 0
    return terms.weight[term] * (value if present else terms.fill[term])


cdef inline double sum_of(
    const Terms* terms, const Strided* columns, const Lists* codes, uint32_t row
) noexcept nogil:
    """With NULL for `codes`, the sum must be plain."""
    cdef double total = 0
    cdef Strided column
    cdef Py_ssize_t term
    for term in range(terms.size):
        column = columns[terms.column[term]]
        column.dtype = FLOAT64 if codes == NULL else column.dtype
        total += term_of(terms, term, cell(&column, row), codes)
    return total


cdef inline void evaluate(
    const Terms* terms, const Strided* columns, const Lists* codes,
    const uint32_t* rows, Py_ssize_t size, double* out,
) noexcept nogil:
    """Write the sum for `rows[i]` to `out[i]`. With NULL for `codes`, the sum must be plain."""
    cdef bint plain = codes == NULL or (size >= 4 and is_plain(terms, columns, codes))
    cdef Py_ssize_t i
    if not plain:
        for i in range(size):
            out[i] = sum_of(terms, columns, codes, rows[i])
        return
    add_plain(terms, columns, rows, size, out)
    for i in range(size):
        if out[i] != out[i]:
            out[i] = sum_of(terms, columns, NULL, rows[i])


cdef inline void evaluate_sparse(
    const Terms* terms, const SparseRows* table, const Lists* codes,
    const uint32_t* rows, Py_ssize_t size, double* out,
) noexcept nogil:
    cdef Py_ssize_t i, at, term
    cdef double total
    for i in range(size):
        for at in range(table.start[rows[i]], table.start[rows[i] + 1]):
            table.row[table.column[at]] = table.value[at]
        total = 0
        for term in range(terms.size):
            total += term_of(terms, term, table.row[terms.column[term]], codes)
        out[i] = total
        for at in range(table.start[rows[i]], table.start[rows[i] + 1]):
            table.row[table.column[at]] = table.absent[table.column[at]]


cdef class SumKeys(Keys):
    cdef Scratch scratch
    cdef Columns columns
    cdef SparseRows sparse
    cdef Lists codes
    cdef bint plain
    cdef const int64_t* start
    cdef Terms terms
    cdef void fill(self, Py_ssize_t rule, const uint32_t* rows, Py_ssize_t size, double* out) noexcept nogil
