// Barriers for a body whose threads may have returned. Hardware stops counting a thread that exits, but a worker's
// threads live on for the next virtual block, so those that have returned keep answering barriers until all have.
#pragma once

#include <smlease/partition/cuda/device/state.cuh>

namespace smlease::detail {

/// A barrier that the lanes of a warp may reach at different instructions. Returns how many threads passed true.
SMLEASE_DEVICE U32 count_at_barrier(bool counted) {
  U32 count;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.popc.u32 %0, 0, p; }"
               : "=r"(count)
               : "r"(static_cast<U32>(counted))
               : "memory");
  return count;
}

/// A barrier outside the body, which every thread reaches.
SMLEASE_DEVICE void sync_worker() { asm volatile("barrier.sync 0;" ::: "memory"); }

// In checking mode each thread that has returned subtracts the number still inside, and each thread inside adds the
// number that has returned. The sum is zero only if all those inside came through `sync_body`.

/// A barrier inside the body. Returns how many threads have returned.
SMLEASE_DEVICE U32 sync_body() {
  const U32 returned = count_at_barrier(false);
  if (returned != 0 && worker_state().checking) atomicAdd(&worker_state().barrier_balance, static_cast<int>(returned));
  return returned;
}

/// The end of a virtual block.
SMLEASE_DEVICE void await_body(const Attempt& attempt) {
  for (U32 returned; (returned = count_at_barrier(true)) != attempt.threads;) {
    if (attempt.checking) atomicSub(&worker_state().barrier_balance, static_cast<int>(attempt.threads - returned));
  }
}

/// How many of the threads inside the body pass true.
SMLEASE_DEVICE int count_in_body(bool counted) {
  if (sync_body() == 0) return static_cast<int>(count_at_barrier(counted));
  // The barrier's own count is taken by the threads that have returned.
  int& votes = worker_state().votes;
  if (counted) atomicAdd(&votes, 1);
  sync_body();
  const int count = votes;
  sync_body();
  if (counted) atomicSub(&votes, 1);
  return count;
}

namespace barriers {

SMLEASE_DEVICE void __syncthreads() { sync_body(); }
SMLEASE_DEVICE int __syncthreads_count(int predicate) { return count_in_body(predicate != 0); }
SMLEASE_DEVICE int __syncthreads_or(int predicate) { return count_in_body(predicate != 0) != 0; }
SMLEASE_DEVICE int __syncthreads_and(int predicate) { return count_in_body(predicate == 0) == 0; }

}  // namespace barriers
}  // namespace smlease::detail
