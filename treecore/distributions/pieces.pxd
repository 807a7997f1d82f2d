from libc.stdint cimport int64_t

from treecore.memory cimport Scratch


cdef struct Row:
    # One quantile function. Piece k runs from low[k] to high[k] while the level goes from the end of the
    # piece before it (or 0) to level[k]. The last level is exactly 1. A piece may have no width.
    Py_ssize_t size
    const double* level
    const double* low
    const double* high


cdef inline double begin(const Row* row, Py_ssize_t k) noexcept nogil:
    return row.level[k - 1] if k else 0.0


cdef inline double value(const Row* row, Py_ssize_t k, double level) noexcept nogil:
    """The value of piece k at a level within it."""
    cdef double low = row.low[k], high = row.high[k]
    if low == high or level >= row.level[k]:
        return high
    return min(low + (high - low) * ((level - begin(row, k)) / (row.level[k] - begin(row, k))), high)


cdef struct Overlap:
    # A walk over the spans of levels in which two rows are both linear. Start it as all zeros.
    Py_ssize_t i, j
    double start, stop
    double a_start, a_stop, b_start, b_stop


cdef inline bint advance(Overlap* span, const Row* a, const Row* b) noexcept nogil:
    """Move to the next span that has a width. False after the last."""
    span.start = span.stop
    if span.start >= 1:
        return False
    while a.level[span.i] <= span.start:
        span.i += 1
    while b.level[span.j] <= span.start:
        span.j += 1
    span.stop = min(a.level[span.i], b.level[span.j])
    span.a_start, span.a_stop = value(a, span.i, span.start), value(a, span.i, span.stop)
    span.b_start, span.b_stop = value(b, span.j, span.start), value(b, span.j, span.stop)
    return True


cdef void cell_means_of(const Row* row, const double* ends, Py_ssize_t cells, double* out) noexcept nogil


cdef class Reader:
    cdef Scratch scratch
    cdef Py_ssize_t n_rows
    cdef const int64_t* index
    cdef const double* level
    cdef const double* low
    cdef const double* high

    cdef inline Row row(self, Py_ssize_t i) noexcept nogil:
        cdef const int64_t* at = self.index + 3 * i
        return Row(at[2], self.level + at[0], self.low + at[1], self.high + at[1])
