# Random numbers as a pure function of a seed and a position, so that no draw depends on which thread or
# worker makes it, or when.
from libc.stdint cimport uint32_t, uint64_t


cdef inline uint64_t draw(uint64_t seed, uint64_t position) noexcept nogil:
    """Output number `position` of the SplitMix64 generator."""
    cdef uint64_t z = seed + (position + 1) * 0x9E3779B97F4A7C15ULL
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline uint32_t draw_below(uint64_t seed, uint64_t position, uint32_t bound) noexcept nogil:
    return <uint32_t>(((draw(seed, position) >> 32) * bound) >> 32)


cdef inline double draw_uniform(uint64_t seed, uint64_t position) noexcept nogil:
    return (draw(seed, position) >> 11) * (1.0 / 9007199254740992.0)
