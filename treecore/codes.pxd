from libc.math cimport fabs, floor, log10, pow, rint
from libc.stdint cimport int8_t, int64_t, uint8_t, uint32_t

from treecore.bins cimport Axis, Bins
from treecore.memory cimport Scratch


cdef struct Stripe:
    # One column's codes: uint32 if `wide`, else bytes, `step` apart.
    const uint8_t* data
    Py_ssize_t step
    bint wide


cdef struct Entries:
    # The stored cells of a sparse table, by row or by column. Line i has `start[i]:start[i + 1]`, ascending.
    const int64_t* start
    const uint32_t* index
    const uint32_t* code


cdef class Codes:
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef Bins bins
    cdef Scratch memory
    cdef Stripe* stripes
    cdef const uint8_t* by_row      # (rows, n_narrow)
    cdef Py_ssize_t n_narrow
    cdef Py_ssize_t* place          # by column: its place among the narrow columns, or among the wide
    cdef Py_ssize_t most_codes      # of any column, gaps included
    cdef const int8_t* directions
    cdef bint exact
    # A sparse table has these in place of stripes, and counts every column as wide.
    cdef bint sparse
    cdef Entries row_entries, column_entries
    cdef const uint32_t* zero_code  # by column
    cdef Py_ssize_t gather(
        self, Py_ssize_t column, const uint32_t* rows, Py_ssize_t size, uint32_t* out, uint32_t* positions
    ) noexcept nogil
    cdef double threshold(self, Py_ssize_t column, uint32_t below, uint32_t above, uint32_t* last) noexcept nogil


cdef inline uint32_t code_at(const Stripe* stripe, Py_ssize_t row) noexcept nogil:
    return (<const uint32_t*>stripe.data)[row] if stripe.wide else stripe.data[row * stripe.step]


cdef inline double rounded(double value, double place) noexcept nogil:
    """To the nearest multiple of 10**place, where that has a short decimal form."""
    cdef double scale = pow(10, fabs(place)), whole = rint(value * scale if place < 0 else value / scale)
    if not (fabs(place) <= 22 and fabs(whole) < 1e15):
        return value
    return whole / scale if place < 0 else whole * scale


cdef inline double between(double low, double high) noexcept nogil:
    """The midpoint, without floating-point noise such as 0.15000000000000002; always in [low, high)."""
    cdef double middle = rounded(low / 2 + high / 2, floor(log10(high - low)) - 6)
    return middle if low <= middle < high else low


cdef inline double short_between(double low, double high) noexcept nogil:
    """A number with few digits in the middle half of the gap."""
    cdef double middle = between(low, high), place = floor(log10(high - low)) + 1, short
    cdef int finer
    for finer in range(3):
        short = rounded(middle, place - finer)
        if 4 * fabs(short - middle) <= high - low and low <= short < high:
            return short + 0.0
    return middle


cdef inline const uint32_t* first_from(const uint32_t* rows, Py_ssize_t size, int64_t row) noexcept nogil:
    """The first of some ascending rows that is at least `row`, or their end."""
    cdef Py_ssize_t half
    while size > 0:
        half = (size + 1) >> 1
        rows += half if rows[half - 1] < row else 0
        size -= half
    return rows
