"""Finding the narrowest type that a saved array fits. Threads may share their input."""

import numpy as np

from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.stdint cimport int64_t, uint64_t

from treecore.cpu cimport AVX2, PORTABLE, avx2
from treecore.maths cimport to_word


cdef enum:
    BLOCK = 2048  # numbers worked on at a time


cdef struct Survey:
    # Each is the OR over all numbers.
    uint64_t lost_as_whole   # the bits that rounding changes
    uint64_t lost_as_single  # the bits that float32 changes
    uint64_t negative
    uint64_t magnitude       # of the rounded number, or of its complement if it is negative


cdef inline void survey_block(const double* numbers, Py_ssize_t size, Survey* out) noexcept nogil:
    cdef Survey found = out[0]
    cdef Py_ssize_t i
    cdef uint64_t whole
    cdef double shift = 6755399441055744.0  # adding 1.5 * 2**52 leaves a small number, rounded, in the low bits
    cdef double shifted, as_whole, as_single
    for i in range(size):
        shifted = numbers[i] + shift
        as_whole, as_single = shifted - shift, <float>numbers[i]
        whole = to_word(shifted) - to_word(shift)
        found.lost_as_whole |= to_word(as_whole) ^ to_word(numbers[i])
        found.lost_as_single |= to_word(as_single) ^ to_word(numbers[i])
        found.negative |= whole >> 63
        found.magnitude |= whole ^ -(whole >> 63)
    out[0] = found


cdef AVX2 survey_avx2(const double* numbers, Py_ssize_t size, Survey* out) noexcept nogil:
    survey_block(numbers, size, out)


cdef PORTABLE survey_portable(const double* numbers, Py_ssize_t size, Survey* out) noexcept nogil:
    survey_block(numbers, size, out)


def survey(const double[::1] numbers):
    """Bounds on the numbers if all are whole, or else None; and whether float32 holds every bit of them.

    The bounds are as tight as the choice of an integer type needs.
    """
    cdef Survey found = Survey(0, 0, 0, 0)
    cdef Py_ssize_t at = 0, size
    with nogil:
        while at < numbers.shape[0] and not (found.lost_as_whole and found.lost_as_single):
            size = min(numbers.shape[0] - at, <Py_ssize_t>BLOCK, at + 32)
            if avx2():
                survey_avx2(&numbers[at], size, &found)
            else:
                survey_portable(&numbers[at], size, &found)
            at += size
    cdef object high = found.magnitude
    return None if found.lost_as_whole else (~high if found.negative else 0, high), not found.lost_as_single


def as_integers(tuple items):
    """The items as an int64 array if each is an `int` that it holds, or else None."""
    result = np.empty(len(items), np.int64)
    cdef int64_t[::1] numbers = result
    cdef Py_ssize_t i
    cdef int overflow = 0
    for i, item in enumerate(items):
        if type(item) is not int:
            return None
        numbers[i] = PyLong_AsLongLongAndOverflow(item, &overflow)
        if overflow:
            return None
    return result
