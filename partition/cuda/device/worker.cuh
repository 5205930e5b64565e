// The loop that runs a kernel's body as virtual blocks.
#pragma once

#include <smlease/partition/cuda/device/barriers.cuh>
#include <smlease/partition/cuda/device/scheduler.cuh>

namespace smlease::detail {

/// What each thread of a worker carries from one virtual block to the next.
struct ThreadState {
  U32 blocks = 0;     ///< How many it has run.
  U32 remaining = 0;  ///< In the current run, counting the current block.
  U32 peeked = 0;     ///< See `peek_epoch`.
};

/// What the macros give the body for one virtual block.
class VirtualBlock {
 public:
  SMLEASE_DEVICE VirtualBlock(const Attempt& attempt, ThreadState& thread)
      : barrier(thread.blocks), attempt_(attempt), thread_(thread) {}

  /// Whether to drop the block; the same for all threads. Each call judges the load that the one before started.
  [[nodiscard]] SMLEASE_DEVICE bool yield() {
    WorkerState& state = worker_state();
    U32& drop = state.drop[barrier.turn()];
    has_yielded_ = true;
    SMLEASE_MARKER(yield);
    if (is_first_thread() && thread_.peeked != state.epoch && Scheduler().wants_drop(thread_.remaining)) drop = 1;
    barrier.sync();
    peek_epoch(attempt_, thread_.peeked);
    if (drop == 0) return false;
    if (is_first_thread()) state.unfinished = thread_.remaining;
    return true;
  }

  /// Waits for all threads to leave the body, and returns whether the block was dropped.
  [[nodiscard]] SMLEASE_DEVICE bool await_end() {
    return (barrier.await_all(attempt_.threads) || has_yielded_) && worker_state().unfinished != 0;
  }

  BodyBarrier barrier;

 private:
  const Attempt& attempt_;
  ThreadState& thread_;
  bool has_yielded_ = false;
};

template <class... Values>
SMLEASE_DEVICE void may_be_unused(const Values&... /*values*/) {}

template <class Body>
SMLEASE_DEVICE void run_blocks(const Attempt& attempt, const Body& body, uint3 index, ThreadState& thread) {
  const dim3 grid(attempt.grid[0], attempt.grid[1], attempt.grid[2]);
  for (;;) {
    if (thread.remaining == 1) peek_epoch(attempt, thread.peeked);
    VirtualBlock block(attempt, thread);
    Body fresh = body;  // The body may change its by-value parameters.
    SMLEASE_MARKER(body);
    fresh(index, grid, block);
    SMLEASE_MARKER(body_end);
    if (attempt.in_step) {
      ++thread.blocks;
      if (block.await_end()) return;
    } else {
      __syncwarp();  // Warps that share nothing need not wait for each other.
    }
    if (--thread.remaining == 0) return;
    if (++index.x == grid.x) {
      index.x = 0;
      if (++index.y == grid.y) index = {0, 0, index.z + 1};
    }
  }
}

/// Once all workers have called this, the next attempt on the stream may start up while they report.
SMLEASE_DEVICE void admit_next_attempt() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

template <class Body>
SMLEASE_DEVICE void work(const Attempt& attempt, const Body& body) {
  if (is_first_thread()) Scheduler(attempt).enter();
  ThreadState thread;
  for (U32 turn = 0;; turn ^= 1) {
    if (is_first_thread()) worker_state().runs[turn] = Scheduler().next_run(thread.peeked);
    sync_worker();
    const uint4 run = worker_state().runs[turn];
    thread.remaining = run.w;
    if (run.w != 0) {
      run_blocks(attempt, body, {run.x, run.y, run.z}, thread);
    } else if (run.x == 0) {
      break;
    }
  }
  admit_next_attempt();
  if (is_first_thread()) Scheduler(attempt).leave();
}

}  // namespace smlease::detail
