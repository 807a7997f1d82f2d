"""Sums that do not depend on how their terms are ordered or divided."""

from treecore.exact cimport exact_sum


def rounded_sum(const double[::1] values):
    """The exact sum, rounded once."""
    cdef double total
    with nogil:
        total = exact_sum(&values[0], values.shape[0]) if values.shape[0] else 0
    return total
