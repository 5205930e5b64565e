#pragma once

/// Adds one to a counter in global memory. The comment has the guard allow that before a yield point, so that each
/// start of a block counts.
__device__ inline void count_start(unsigned* counter) {
  asm volatile("red.global.add.u32 [%0], 1; // smlease" ::"l"(__cvta_generic_to_global(counter)) : "memory");
}
