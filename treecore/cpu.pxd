from libc.stdint cimport int64_t, uint64_t


cdef extern from "platform.h" nogil:
    # Return types. Write the body once as a `cdef inline` function, call it from one wrapper of each
    # type, and choose between the wrappers with `avx2()`.
    ctypedef void AVX2 "TC_AVX2"
    ctypedef void PORTABLE "TC_PORTABLE"

    # A pointer to memory that nothing else in the function touches.
    ctypedef double* Only "double* __restrict"

    bint has_avx2 "tc_has_avx2"()
    void pause "tc_pause"()
    bint rarely "tc_unlikely"(bint)
    void prefetch "__builtin_prefetch"(const void*)
    void prefetch_far "tc_prefetch_far"(const void*)
    int lowest_bit "__builtin_ctzll"(uint64_t)
    int leading_zeros "__builtin_clzll"(uint64_t)
    int count_bits "__builtin_popcountll"(uint64_t)

    int64_t atomic_load "tc_load"(int64_t*)
    void atomic_store "tc_store"(int64_t*, int64_t)
    int64_t atomic_swap "tc_swap"(int64_t*, int64_t)
    int64_t atomic_add "tc_fetch_add"(int64_t*, int64_t)


cdef bint avx2() noexcept nogil
