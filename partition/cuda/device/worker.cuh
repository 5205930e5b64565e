// The loop that runs a kernel's body as virtual blocks.
#pragma once

#include <smlease/partition/cuda/device/barriers.cuh>
#include <smlease/partition/cuda/device/leader.cuh>

namespace smlease::detail {

/// What `SMLEASE_YIELD` keeps during one virtual block.
class YieldPoint {
 public:
  SMLEASE_DEVICE YieldPoint(const Attempt& attempt, U32 remaining)
      : attempt_(attempt), remaining_(remaining), epoch_(is_leader() ? worker_state().epoch : 0) {}

  /// The same for all threads. Each call judges the load that the one before started, so none waits for memory.
  SMLEASE_DEVICE bool drop() {
    U32& flag = worker_state().drop[turn_];
    turn_ ^= 1;
    if (is_leader()) {
      Leader leader(attempt_);
      if (leader.wants_drop(epoch_, remaining_)) flag = 1;
      epoch_ = leader.peek_epoch();
    }
    sync_body();
    dropped_ = flag != 0;
    return dropped_;
  }

  [[nodiscard]] SMLEASE_DEVICE bool dropped() const { return dropped_; }

 private:
  const Attempt& attempt_;
  U32 remaining_;
  U32 epoch_;
  U32 turn_ = 0;
  bool dropped_ = false;
};

template <class... Values>
SMLEASE_DEVICE void may_be_unused(const Values&... /*values*/) {}

template <class Body>
SMLEASE_DEVICE void run_chunk(const Attempt& attempt, const Body& body, uint3 block, U32 remaining) {
  const dim3 grid(attempt.grid[0], attempt.grid[1], attempt.grid[2]);
  for (;;) {
    YieldPoint yield(attempt, remaining);
    Body fresh = body;  // The body may change its by-value parameters.
    fresh(block, grid, yield);
    if (is_leader()) Leader(attempt).end_block(remaining, yield.dropped());
    await_body(attempt);
    if (worker_state().stop[remaining & 1] != 0) return sync_worker();  // Then the leader may clear the flag.
    if (--remaining == 0) return;
    if (++block.x == grid.x) {
      block.x = 0;
      if (++block.y == grid.y) block = {0, 0, block.z + 1};
    }
  }
}

template <class Body>
SMLEASE_DEVICE void work(const Attempt& attempt, const Body& body) {
  if (is_leader()) Leader(attempt).enter();
  for (;;) {
    if (is_leader()) Leader(attempt).draw();
    sync_worker();
    const uint4 next = worker_state().next;
    if (next.w == 0) break;
    run_chunk(attempt, body, {next.x, next.y, next.z}, next.w);
  }
  if (is_leader()) Leader(attempt).leave();
}

}  // namespace smlease::detail
