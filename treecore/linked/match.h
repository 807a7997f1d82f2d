/* Tests of 64 one-byte codes at once. Bit i of a result answers for codes[i]. */
#ifndef TREECORE_MATCH_H
#define TREECORE_MATCH_H
#include <stdint.h>

typedef uint8_t tc_codes __attribute__((vector_size(16), aligned(1), may_alias));

#ifdef __SSE2__
#include <emmintrin.h>
#define tc_bits(passed) ((uint64_t)_mm_movemask_epi8((__m128i)(passed)))
#else
#define tc_bits(passed) tc_gather_bits((tc_codes)(passed))
static inline uint64_t tc_gather_bits(tc_codes passed) {
    uint64_t bits = 0;
    for (int i = 0; i < 16; i++) bits |= (uint64_t)(passed[i] & 1) << i;
    return bits;
}
#endif

static inline uint64_t tc_between(const uint8_t* codes, uint8_t low, uint8_t high) {
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += 16)
        bits |= tc_bits(*(const tc_codes*)(codes + i) - low <= (uint8_t)(high - low)) << i;
    return bits;
}

static inline uint64_t tc_among(const uint8_t* codes, const uint8_t set[6]) {
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += 16) {
        tc_codes c = *(const tc_codes*)(codes + i);
        bits |= tc_bits((c == set[0]) | (c == set[1]) | (c == set[2]) | (c == set[3]) | (c == set[4]) | (c == set[5])) << i;
    }
    return bits;
}

#endif
