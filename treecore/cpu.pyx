"""The run-time choice between the AVX2 and the portable copy of each kernel."""

cdef bint enabled = has_avx2()


cdef bint avx2() noexcept nogil:
    return enabled


def use_avx2(bint wanted):
    """Choose the path for the whole process, and return whether AVX2 is now in use."""
    global enabled
    enabled = wanted and has_avx2()
    return enabled
