// How a marked kernel's body is run in either form. The compiler makes both, as two branches of one kernel, and
// smlease-guard makes a kernel of each. A body that is given no `VirtualBlock` is the hardware's own block.
#pragma once

#include <smlease/partition/cuda/device/worker.cuh>

namespace smlease::detail {

// The comments tell the guard that these instructions are not the body's own.

SMLEASE_DEVICE void sync_block(VirtualBlock* block) {
  if (block != nullptr) return block->barrier.sync();
  asm volatile("bar.sync 0; // smlease" ::: "memory");
}

SMLEASE_DEVICE int count_in_block(VirtualBlock* block, bool counted) {
  if (block != nullptr) return block->barrier.count(counted);
  int count;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; bar.red.popc.u32 %0, 0, p; } // smlease"
               : "=r"(count)
               : "r"(static_cast<U32>(counted))
               : "memory");
  return count;
}

/// Whether to leave the body. In the direct form the guard puts code at the marker that ends a dropped block.
template <int Line>
[[nodiscard]] SMLEASE_DEVICE bool yield_block(VirtualBlock* block) {
  asm volatile("{ .reg .pred smlease_yield, smlease_line_%0; }" ::"n"(Line) : "memory");
  if (block != nullptr) return block->yield();
  asm volatile("{ .reg .pred smlease_direct_yield; }" ::: "memory");
  return false;
}

template <class... Values>
SMLEASE_DEVICE void may_be_unused(const Values&... /*values*/) {}

template <class Body>
SMLEASE_DEVICE void run_directly(Body& body) {
  SMLEASE_MARKER(direct);
  uint3 index;
  dim3 grid;
  asm("mov.u32 %0, %%ctaid.x; // smlease" : "=r"(index.x));
  asm("mov.u32 %0, %%ctaid.y; // smlease" : "=r"(index.y));
  asm("mov.u32 %0, %%ctaid.z; // smlease" : "=r"(index.z));
  asm("mov.u32 %0, %%nctaid.x; // smlease" : "=r"(grid.x));
  asm("mov.u32 %0, %%nctaid.y; // smlease" : "=r"(grid.y));
  asm("mov.u32 %0, %%nctaid.z; // smlease" : "=r"(grid.z));
  body(index, grid, nullptr);
}

template <class Body>
SMLEASE_DEVICE void run_body(const Attempt& attempt, Body body) {
#ifdef SMLEASE_GUARDED
  U32 is_direct;
  SMLEASE_SETTING(is_direct, is_direct, 0);
  if (is_direct != 0) return run_directly(body);
#else
  // Registers named like the physical grid's make ptxas reject any read of it that is inlined here.
  asm volatile(".reg .pred %ctaid; .reg .pred %nctaid;");
#endif
  work(attempt, body);
}

}  // namespace smlease::detail
