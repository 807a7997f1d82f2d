# The inner loops of boosting: adding listed rows to the histograms of up to GROUP neighbouring columns.
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from treecore.boost.gradients cimport Bin
from treecore.boost.rows cimport STRIDE
from treecore.cpu cimport prefetch


cdef extern from "platform.h" nogil:
    void add_pair "tc_add_pair"(Bin*, Bin)


cdef enum:
    GROUP = 32
    AHEAD = 24          # rows prefetched; every row list can be read this far past its end
    PACKED_ROWS = 4095  # that one word can sum: 29 bits of gradient, 23 of hessian and 12 of count
    PACKED_STRIDE = 264


cdef struct Patch:
    const uint8_t* codes   # the group's first column in row 0
    Py_ssize_t row_length, width
    const uint32_t* rows
    Py_ssize_t size
    const Bin* slopes


cdef inline void add_codes(
    void* sums, bint packed, const uint8_t* codes, Py_ssize_t first, Py_ssize_t count, Bin slope, uint64_t word
) noexcept nogil:
    cdef Py_ssize_t j
    cdef uint64_t* words = <uint64_t*>sums + first * PACKED_STRIDE
    cdef Bin* bins = <Bin*>sums + first * STRIDE
    for j in range(count):
        if packed:
            (words + j * PACKED_STRIDE)[codes[first + j]] += word
        else:
            add_pair(bins + j * STRIDE + codes[first + j], slope)


cdef inline void add_rows(Patch patch, void* sums, bint packed, int count_bits) noexcept nogil:
    """`sums` are words if `packed`, else bins. Runs of constant length unroll in full."""
    cdef Py_ssize_t i, width = patch.width
    cdef const uint8_t* codes
    cdef uint64_t word
    cdef Bin slope
    for i in range(patch.size):
        codes = patch.codes + patch.rows[i + AHEAD] * patch.row_length
        prefetch(codes)
        prefetch(codes + width - 1)
        prefetch(patch.slopes + patch.rows[i + AHEAD])
        codes, slope = patch.codes + patch.rows[i] * patch.row_length, patch.slopes[patch.rows[i]]
        word = (<uint64_t>slope.total << 35) + (slope.mass >> count_bits << 12) + 1
        if width >= 16:
            add_codes(sums, packed, codes, 0, 16, slope, word)
        if width == 32:
            add_codes(sums, packed, codes, 16, 16, slope, word)
        if width & 8:
            add_codes(sums, packed, codes, width & 16, 8, slope, word)
        if width & 4:
            add_codes(sums, packed, codes, width & 24, 4, slope, word)
        if width & 2:
            add_codes(sums, packed, codes, width & 28, 2, slope, word)
        if width & 1:
            add_codes(sums, packed, codes, width & 30, 1, slope, word)


cdef inline void unpack(uint64_t* words, Bin* bins, Py_ssize_t size, int count_bits) noexcept nogil:
    """Move one column's packed sums into its bins."""
    cdef Py_ssize_t code
    cdef uint64_t word
    for code in range(size):
        word, words[code] = words[code], 0
        bins[code].total += <int64_t>((word + (1ULL << 63)) >> 35) - (1 << 28)
        bins[code].mass += ((word >> 12 & 0x7FFFFF) << count_bits) + (word & 0xFFF)


cdef inline void cumulate(Bin* bins, Py_ssize_t size) noexcept nogil:
    """Running sums, two bins at a time, which halves the chain of additions that wait on each other."""
    cdef Bin running = Bin(0, 0), both
    cdef Py_ssize_t pair
    for pair in range(size >> 1):
        both = bins[2 * pair + 1]
        add_pair(&both, bins[2 * pair])
        add_pair(&bins[2 * pair], running)
        add_pair(&running, both)
        bins[2 * pair + 1] = running
    if size & 1:
        add_pair(&bins[size - 1], running)
