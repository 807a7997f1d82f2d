"""The passes over every byte that saving and loading make. Threads may share their input."""

import zlib

import numpy as np

from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove, memset

from treecore.cpu cimport AVX2, PORTABLE, avx2


cdef enum:
    WINDOW = 300  # the degree of the polynomial in `fold`
    BLOCK = 2048  # numbers worked on at a time


cdef inline uint64_t word_at(const void* data, Py_ssize_t i) noexcept nogil:
    cdef uint64_t word = 0
    memcpy(&word, <const char*>data + 8 * i, 8)
    return word


cdef inline uint64_t carried(const uint64_t* words) noexcept nogil:
    """What the WINDOW words from here on hand to the word after them."""
    return words[0] ^ words[89] ^ words[117] ^ words[155]


cdef inline void fold(const uint8_t* data, Py_ssize_t n_words, uint32_t first, uint64_t* rest) noexcept nogil:
    """Writes WINDOW words that leave the same remainder as the data, whose first bytes are XORed with `first`.

    CRC-32's polynomial divides x^300 + x^155 + x^117 + x^89 + 1, and so also does with x^64 for x. XORing a
    word into four later ones and clearing it therefore changes no remainder (Russell's "Chorba" method).
    """
    cdef uint64_t words[WINDOW + BLOCK]
    cdef Py_ssize_t i, size, left = n_words - WINDOW
    memset(words, 0, 8 * WINDOW)
    for i in range(4):
        (<uint8_t*>words)[i] = first >> (8 * i)
    while left:
        size = min(left, <Py_ssize_t>BLOCK)
        for i in range(size):
            words[WINDOW + i] = word_at(data, i) ^ carried(&words[i])
        memmove(words, &words[size], 8 * WINDOW)
        data += 8 * size
        left -= size
    memset(&words[WINDOW], 0, 8 * WINDOW)
    for i in range(WINDOW):
        rest[i] = word_at(data, i) ^ carried(&words[i])


cdef AVX2 fold_avx2(const uint8_t* data, Py_ssize_t n_words, uint32_t first, uint64_t* rest) noexcept nogil:
    fold(data, n_words, first, rest)


cdef PORTABLE fold_portable(const uint8_t* data, Py_ssize_t n_words, uint32_t first, uint64_t* rest) noexcept nogil:
    fold(data, n_words, first, rest)


def crc32(data, uint32_t start=0):
    """`zlib.crc32` of a vector of bytes, several times as fast."""
    if len(data) < 32 * WINDOW:
        return zlib.crc32(data, start)
    cdef const uint8_t[::1] view = data
    cdef Py_ssize_t n_words = view.shape[0] // 8, odd = view.shape[0] % 8
    cdef uint64_t rest[WINDOW + 1]
    with nogil:
        if avx2():
            fold_avx2(&view[0], n_words, ~start, rest)
        else:
            fold_portable(&view[0], n_words, ~start, rest)
        memcpy(&rest[WINDOW], &view[0] + 8 * n_words, odd)
    return zlib.crc32((<const char*>rest)[:8 * WINDOW + odd], 0xFFFFFFFF)  # zlib inverts it, to 0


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
        whole = word_at(&shifted, 0) - word_at(&shift, 0)
        found.lost_as_whole |= word_at(&as_whole, 0) ^ word_at(numbers, i)
        found.lost_as_single |= word_at(&as_single, 0) ^ word_at(numbers, i)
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
