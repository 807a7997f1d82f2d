# Sorting without comparisons to mispredict. An item is a 31-bit code above a position: code << 32 | i.
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from treecore.cpu cimport leading_zeros
from treecore.maths cimport to_word


cdef enum:
    FEW_ITEMS = 48
    INSERTED_ITEMS = 20
    DIGIT_BITS = 11
    KEY_CODES = 0x7FFFFFF0  # codes of real keys lie below it, and NaN takes it


cdef inline void sort_few(const uint32_t* codes, Py_ssize_t size, uint64_t* items) noexcept nogil:
    """Place each item by counting the smaller codes, eight items at a time."""
    cdef int32_t smaller[FEW_ITEMS]
    cdef int32_t count[8]
    cdef uint8_t ties[FEW_ITEMS]
    cdef Py_ssize_t i, j, group
    memset(ties, 0, FEW_ITEMS)
    for group in range((size + 7) >> 3):
        for i in range(8):
            count[i] = 0
        for j in range(size):
            for i in range(8):
                count[i] += <int32_t>codes[j] < <int32_t>codes[8 * group + i]
        for i in range(8):
            smaller[8 * group + i] = count[i]
    for i in range(size):
        items[smaller[i] + ties[smaller[i]]] = <uint64_t>codes[i] << 32 | <uint64_t>i
        ties[smaller[i]] += 1


cdef inline uint64_t* sort_items(
    uint64_t* items, uint64_t* spare, Py_ssize_t size, uint32_t low, uint32_t high
) noexcept nogil:
    """Radix sort, for codes from `low` to `high`. Returns whichever array holds the result."""
    cdef uint32_t start[1 << DIGIT_BITS]
    cdef uint32_t mask, total
    cdef int bits, digit, passes, shift, _
    cdef uint64_t item, base
    cdef Py_ssize_t i
    bits = 64 - leading_zeros((high - low) | 1)
    digit = min(<int>DIGIT_BITS, 64 - leading_zeros(size | 16))
    passes = (bits + digit - 1) // digit
    digit = (bits + passes - 1) // passes
    mask, shift, base = (1 << digit) - 1, 32, <uint64_t>low << 32
    for _ in range(passes):
        memset(start, 0, sizeof(uint32_t) << digit)
        for i in range(size):
            start[((items[i] - base) >> shift) & mask] += 1
        total = 0
        for i in range(mask + 1):
            start[i], total = total, total + start[i]
        for i in range(size):
            item = items[i]
            spare[start[((item - base) >> shift) & mask]] = item
            start[((item - base) >> shift) & mask] += 1
        items, spare = spare, items
        shift += digit
    return items


cdef inline void sort_in_place(uint64_t* items, Py_ssize_t size, uint64_t* spare) noexcept nogil:
    """For items whose positions ascend."""
    cdef uint32_t low = 0xFFFFFFFFU, high = 0
    cdef Py_ssize_t i, j
    cdef uint64_t item
    if size > INSERTED_ITEMS:
        for i in range(size):
            low, high = min(low, <uint32_t>(items[i] >> 32)), max(high, <uint32_t>(items[i] >> 32))
        if low < high and sort_items(items, spare, size, low, high) == spare:
            memcpy(items, spare, size * sizeof(uint64_t))
        return
    for i in range(1, size):
        item, j = items[i], i
        while j and items[j - 1] > item:
            items[j] = items[j - 1]
            j -= 1
        items[j] = item


cdef inline uint64_t* sort_codes(
    const uint32_t* codes, Py_ssize_t size, uint64_t* items, uint64_t* spare
) noexcept nogil:
    """Sort stably into `items` or `spare`, and return which. `codes` is readable to a multiple of 8."""
    cdef uint32_t low = codes[0], high = codes[0], usual = codes[size >> 1]
    cdef Py_ssize_t i, n_other = 0, n_below = 0, at
    if size <= FEW_ITEMS:
        sort_few(codes, size, items)
        return items
    for i in range(size):
        low, high = min(low, codes[i]), max(high, codes[i])
        n_other += codes[i] != usual
    if 2 * n_other > size:
        for i in range(size):
            items[i] = <uint64_t>codes[i] << 32 | <uint64_t>i
        return sort_items(items, spare, size, low, high)
    # Most rows have one code, as zeros or gaps do: sort the others, and put those rows in between.
    at = 0
    for i in range(size):
        spare[at] = <uint64_t>codes[i] << 32 | <uint64_t>i
        at += codes[i] != usual
    cdef const uint64_t* others = sort_items(spare, spare + n_other, n_other, low, high)
    while n_below < n_other and others[n_below] >> 32 < usual:
        n_below += 1
    at, i = n_below, 0
    while at < n_below + size - n_other:
        items[at] = <uint64_t>usual << 32 | <uint64_t>i
        at += codes[i] == usual
        i += 1
    memcpy(items, others, n_below * sizeof(uint64_t))
    memcpy(items + at, others + n_below, (n_other - n_below) * sizeof(uint64_t))
    return items


cdef inline uint64_t ordered_word(double key) noexcept nogil:
    cdef uint64_t word = to_word(key + 0.0)
    return word ^ (0x8000000000000000ULL | -(word >> 63))


cdef inline void code_keys(const double* keys, Py_ssize_t size, uint32_t* codes) noexcept nogil:
    """Codes in the order of the keys. Keys that share one agree to six digits at the least."""
    cdef uint64_t low = ordered_word(INFINITY), high = ordered_word(-INFINITY), word
    cdef Py_ssize_t i
    for i in range(size):
        word = ordered_word(keys[i])
        low = word if (keys[i] == keys[i]) & (word < low) else low
        high = word if (keys[i] == keys[i]) & (word > high) else high
    cdef int shift = max(0, 34 - leading_zeros((high - low) | 1))
    for i in range(size):
        word = (ordered_word(keys[i]) - low) >> shift
        codes[i] = <uint32_t>(word if keys[i] == keys[i] else <uint64_t>KEY_CODES)
