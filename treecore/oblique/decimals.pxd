# Rounding to numbers that print short.
from libc.math cimport fabs, floor, log10, pow, rint


cdef inline double rounded(double value, double size, int digits) noexcept nogil:
    """`value`, to the decimal place of the last of `digits` significant digits of `size`."""
    cdef double places = digits - 1 - floor(log10(fabs(size)))
    if not fabs(places) < 300:
        return value
    cdef double power = pow(10, fabs(places))  # exact up to 1e22, and then the result is the nearest float
    return rint(value * power) / power if places > 0 else rint(value / power) * power
