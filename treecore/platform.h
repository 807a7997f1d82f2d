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


#define tc_load(p) __atomic_load_n(p, __ATOMIC_SEQ_CST)
#define tc_store(p, v) __atomic_store_n(p, v, __ATOMIC_SEQ_CST)
#define tc_swap(p, v) __atomic_exchange_n(p, v, __ATOMIC_SEQ_CST)
#define tc_fetch_add(p, v) __atomic_fetch_add(p, v, __ATOMIC_SEQ_CST)
#define tc_unlikely(x) __builtin_expect(!!(x), 0)

#endif
