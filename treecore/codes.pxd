from libc.math cimport fabs
from libc.stdint cimport int8_t, int32_t, uint8_t, uint32_t

from treecore.bins cimport Axis, Bins
from treecore.maths cimport logarithm, to_integer
from treecore.memory cimport Scratch
from treecore.thin cimport ThinCodes


cdef struct Stripe:
    # One column's codes: uint32 if `wide`, else bytes, `step` apart.
    const uint8_t* data
    Py_ssize_t step
    bint wide


cdef enum:
    NO_SLOT = -1


cdef class Codes:
    # A column that can be split has a slot: first come the narrow ones, then the wide ones, then the thin.
    cdef readonly Py_ssize_t n_rows, n_columns, n_narrow, n_dense
    cdef Py_ssize_t n_slots
    cdef const int32_t* column_of
    cdef const int32_t* slot_of
    cdef Bins bins
    cdef Scratch memory
    cdef Stripe* stripes            # by dense slot
    cdef const uint8_t* by_row      # (rows, n_narrow)
    cdef ThinCodes thin             # its places are the slots from `n_dense` on
    cdef Py_ssize_t most_codes      # of any column, gaps included
    cdef const int8_t* directions
    cdef bint exact
    cdef double threshold(self, Py_ssize_t column, uint32_t below, uint32_t above, uint32_t* last) noexcept nogil

    cdef inline const Axis* axis(self, Py_ssize_t slot) noexcept nogil:
        return &self.bins.axes[self.column_of[slot]]


cdef inline uint32_t code_at(const Stripe* stripe, Py_ssize_t row) noexcept nogil:
    return (<const uint32_t*>stripe.data)[row] if stripe.wide else stripe.data[row * stripe.step]


cdef inline double rounded(double value, int place) noexcept nogil:
    """To the nearest multiple of 10**place, where that has a short decimal form."""
    cdef int k = abs(place)
    cdef double scale = (10.0 if k & 1 else 1) * (1e2 if k & 2 else 1) * (1e4 if k & 4 else 1) * (1e8 if k & 8 else 1)
    scale *= 1e16 if k & 16 else 1
    cdef double scaled = value * scale if place < 0 else value / scale
    if not (k <= 22 and fabs(scaled) < 1e15):
        return value
    cdef double whole = to_integer(scaled)
    return whole / scale if place < 0 else whole * scale


cdef inline int first_digit(double size) noexcept nogil:
    """The decimal place of a positive number's first digit."""
    return <int>(logarithm(size) * 0.4342944819032518 + 1000.000000001) - 1000


cdef inline double between(double low, double high) noexcept nogil:
    """The midpoint, without floating-point noise such as 0.15000000000000002; always in [low, high)."""
    cdef double middle = rounded(low / 2 + high / 2, first_digit(high - low) - 6)
    return middle if low <= middle < high else low


cdef inline double short_between(double low, double high) noexcept nogil:
    """A number with few digits in the middle half of the gap."""
    cdef double middle = between(low, high), short
    cdef int place = first_digit(high - low) + 1, finer
    for finer in range(3):
        short = rounded(middle, place - finer)
        if 4 * fabs(short - middle) <= high - low and low <= short < high:
            return short + 0.0
    return middle
