# Sums that are rounded once. Such a sum does not depend on the order of its terms, and never falls when one
# of them rises.
from libc.math cimport INFINITY, fabs, ldexp
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from treecore.cpu cimport leading_zeros, rarely


cdef enum:
    LIMBS = 70  # of 32 bits: two spare, 2,098 bits of float64, and room for carries
    LOWEST_EXPONENT = -1074 - 64


cdef inline double add(double* total, double term) noexcept nogil:
    """Add `term` to `total` and return what rounding lost (Knuth's two-sum)."""
    cdef double before = total[0]
    total[0] = before + term
    cdef double taken = total[0] - before
    return (before - (total[0] - taken)) + (term - taken)


cdef inline double exact_sum(const double* values, Py_ssize_t size) noexcept nogil:
    cdef double high = 0, low = 0, lost = 0
    cdef Py_ssize_t i
    for i in range(size):
        lost += fabs(add(&low, add(&high, values[i])))
    if rarely(lost != 0):  # NaN too, after an infinity or an overflow
        return long_sum(values, size)
    return high + low


cdef inline double long_sum(const double* values, Py_ssize_t size) noexcept nogil:
    """The same through one long integer, for terms whose magnitudes are too far apart for two floats."""
    cdef int64_t limbs[LIMBS]
    cdef int64_t sign
    cdef uint64_t bits, digits
    cdef int place
    cdef bint infinite = False
    cdef Py_ssize_t i
    memset(limbs, 0, sizeof(limbs))
    for i in range(size):
        if values[i] == -INFINITY:
            return -INFINITY
        infinite |= values[i] == INFINITY
        memcpy(&bits, values + i, 8)
        sign, place, digits = 1 - 2 * <int64_t>(bits >> 63), (bits >> 52) & 0x7FF, bits & ((1ULL << 52) - 1)
        if place:
            place, digits = place - 1, digits | (1ULL << 52)
        limbs[place // 32 + 2] += sign * <int64_t>((digits << (place % 32)) & 0xFFFFFFFFULL)
        digits >>= 32 - place % 32
        limbs[place // 32 + 3] += sign * <int64_t>(digits & 0xFFFFFFFFULL)
        limbs[place // 32 + 4] += sign * <int64_t>(digits >> 32)
    return INFINITY if infinite else round_limbs(limbs)


cdef inline void carry(int64_t* limbs, int sign) noexcept nogil:
    """Multiply by `sign` and bring every limb but the last into 0 .. 2^32 - 1."""
    cdef int64_t over = 0
    cdef int i
    for i in range(LIMBS - 1):
        over += sign * limbs[i]
        limbs[i] = over & 0xFFFFFFFFLL
        over >>= 32
    limbs[LIMBS - 1] = sign * limbs[LIMBS - 1] + over


cdef inline double round_limbs(int64_t* limbs) noexcept nogil:
    carry(limbs, 1)
    cdef int i, top = LIMBS - 1, sign = -1 if limbs[LIMBS - 1] < 0 else 1
    carry(limbs, sign)
    while top >= 2 and limbs[top] == 0:
        top -= 1
    if top < 2:
        return 0
    cdef uint64_t head = <uint64_t>limbs[top] << 32 | <uint64_t>limbs[top - 1]
    cdef int shift = leading_zeros(head)
    cdef uint64_t tail = <uint64_t>limbs[top - 2] << shift
    head = head << shift | tail >> 32
    head |= (tail & 0xFFFFFFFFULL) != 0  # the last bit says that more follows, which settles a tie
    for i in range(top - 2):
        head |= limbs[i] != 0
    return sign * ldexp(<double>head, LOWEST_EXPONENT + 32 * (top - 1) - shift)
