# exp and log in plain arithmetic: loops over them vectorise, and every processor gives the same bits.
from libc.stdint cimport int64_t, uint64_t


cdef union Bits:
    double real
    uint64_t word
    int64_t integer


cdef inline double from_word(uint64_t word) noexcept nogil:
    cdef Bits bits
    bits.word = word
    return bits.real


cdef inline uint64_t to_word(double real) noexcept nogil:
    cdef Bits bits
    bits.real = real
    return bits.word


# Adding 1.5 * 2**52 puts a number's integer part in the low bits. Both hold for magnitudes below 2**51.
cdef inline double to_double(int64_t integer) noexcept nogil:
    return from_word(<uint64_t>integer + 0x4338000000000000ULL) - 6755399441055744.0


cdef inline int64_t to_integer(double real) noexcept nogil:
    return <int64_t>(to_word(real + 6755399441055744.0) - 0x4338000000000000ULL)


cdef inline double logarithm(double x) noexcept nogil:
    """For a positive, normal x; finite for 0."""
    cdef uint64_t exponent = (to_word(x) + 0x00095F619980C433ULL) >> 52  # leaves m in [1/sqrt(2), sqrt(2))
    cdef double m = from_word(to_word(x) - (exponent << 52) + 0x3FF0000000000000ULL)
    cdef double s = (m - 1) / (m + 1), z = s * s, zz = z * z
    cdef double odd = 2.0 / 3 + zz * (2.0 / 7 + zz * (2.0 / 11 + zz * (2.0 / 15 + zz * (2.0 / 19))))
    cdef double even = 2 + zz * (2.0 / 5 + zz * (2.0 / 9 + zz * (2.0 / 13 + zz * (2.0 / 17))))
    return to_double(<int64_t>exponent - 1023) * 0.6931471805599453 + s * (even + z * odd)


cdef inline double xlogx(double x) noexcept nogil:
    return x * logarithm(x) if x > 0 else 0


cdef inline double exponential(double x) noexcept nogil:
    """To about 12 digits, with x held within +-300."""
    x = -300 if x < -300 else x
    x = 300 if x > 300 else x
    cdef int64_t k = to_integer(x * 1.4426950408889634)
    cdef double r = x - to_double(k) * 0.6931471805599453, z = r * r
    cdef double even = 1 + z * (1.0 / 2 + z * (1.0 / 24 + z * (1.0 / 720 + z * (1.0 / 40320 + z * (1.0 / 3628800)))))
    cdef double odd = 1 + z * (1.0 / 6 + z * (1.0 / 120 + z * (1.0 / 5040 + z * (1.0 / 362880))))
    return from_word(to_word(even + r * odd) + (<uint64_t>k << 52))
