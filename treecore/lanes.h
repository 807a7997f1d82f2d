/* Four doubles as one value, in the vector extension of GCC and Clang. They are macros because the way a
   function is passed such a value depends on the instruction set. */
#ifndef TREECORE_LANES_H
#define TREECORE_LANES_H
#include <stdint.h>

typedef double tc_lanes __attribute__((vector_size(32), aligned(8), may_alias));
typedef int64_t tc_lane_bits __attribute__((vector_size(32)));

#define tc_spread(x) ((tc_lanes){x, x, x, x})
#define tc_magnitude(x) ((tc_lanes)((tc_lane_bits)(x) & INT64_MAX))
#define tc_if_below(x, bound, then, otherwise)                         \
    ((tc_lanes)(((tc_lane_bits)((x) < (bound)) & (tc_lane_bits)(then)) | \
                (~(tc_lane_bits)((x) < (bound)) & (tc_lane_bits)(otherwise))))

#endif
