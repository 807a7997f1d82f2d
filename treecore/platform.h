/* The attributes, atomics and intrinsics that Cython cannot spell. Needs GCC or Clang. */
#ifndef TREECORE_PLATFORM_H
#define TREECORE_PLATFORM_H
#include <stdint.h>

/* A function that returns TC_AVX2 or TC_PORTABLE gets its own copy of everything it calls, so one
   Cython body compiles to both instruction sets. */
#define TC_PORTABLE __attribute__((flatten, noinline)) void
#if defined(__x86_64__)
#define TC_AVX2_TARGET __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define TC_AVX2 TC_AVX2_TARGET TC_PORTABLE
#define tc_has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
#define tc_pause() __builtin_ia32_pause()
#else
#define TC_AVX2_TARGET
#define TC_AVX2 TC_PORTABLE
#define tc_has_avx2() 0
#define tc_pause() ((void)0)
#endif


/* out[i] = -1 where bit codes[i] of a 256-bit set is on, else 0. `size` is a multiple of 32. */
#if defined(__x86_64__)
#include <immintrin.h>
TC_AVX2_TARGET static inline void tc_members_avx2(const uint8_t *set, const uint8_t *codes, int size, int8_t *out) {
    __m256i low = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)set));
    __m256i high = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)set + 1));
    __m256i powers = _mm256_set1_epi64x((long long)0x8040201008040201ULL), nibble = _mm256_set1_epi8(15);
    for (int i = 0; i < size; i += 32) {
        __m256i code = _mm256_loadu_si256((const __m256i *)(codes + i));
        __m256i at = _mm256_and_si256(_mm256_srli_epi16(code, 3), nibble);
        __m256i byte = _mm256_blendv_epi8(_mm256_shuffle_epi8(low, at), _mm256_shuffle_epi8(high, at), code);
        __m256i bit = _mm256_shuffle_epi8(powers, _mm256_and_si256(code, nibble));
        _mm256_storeu_si256((__m256i *)(out + i), _mm256_cmpeq_epi8(_mm256_and_si256(byte, bit), bit));
    }
}

/* Writes eight words, in the order that eight bytes give, to two places. */
TC_AVX2_TARGET static inline void tc_permute_avx2(const uint32_t *words, const uint8_t *order, uint32_t *a, uint32_t *b) {
    __m256i lanes = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)order));
    __m256i moved = _mm256_permutevar8x32_epi32(_mm256_loadu_si256((const __m256i *)words), lanes);
    _mm256_storeu_si256((__m256i *)a, moved);
    _mm256_storeu_si256((__m256i *)b, moved);
}
#else
#define tc_members_avx2(set, codes, size, out) ((void)0)
#define tc_permute_avx2(words, order, a, b) ((void)0)
#endif

/* Adds two int64 fields with one vector instruction. */
typedef int64_t tc_pair __attribute__((vector_size(16), may_alias, aligned(8)));
#define tc_add_pair(to, from) (*(tc_pair *)(to) += *(const tc_pair *)&(from))

#define tc_load(p) __atomic_load_n(p, __ATOMIC_SEQ_CST)
#define tc_store(p, v) __atomic_store_n(p, v, __ATOMIC_SEQ_CST)
#define tc_swap(p, v) __atomic_exchange_n(p, v, __ATOMIC_SEQ_CST)
#define tc_fetch_add(p, v) __atomic_fetch_add(p, v, __ATOMIC_SEQ_CST)
#define tc_prefetch_far(p) __builtin_prefetch(p, 0, 2)
#define tc_unlikely(x) __builtin_expect(!!(x), 0)

#endif
