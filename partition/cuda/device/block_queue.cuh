#pragma once

#include <smlease/partition/cuda/device/state.cuh>

namespace smlease::detail {

/// Where a launch's virtual blocks come from: a counter, and a ring of the chunks that workers handed back.
///
/// Each block is in exactly one place: not yet drawn from `Slot::tickets`, in a worker's chunk, in the ring, or counted
/// as finished. It moves by one atomic operation, which can be relaxed, because a chunk is only numbers and a block
/// that is handed back has had no effect.
///
/// `Slot::returned` is raised after a chunk is in the ring and lowered before one is taken, so each taker has a chunk
/// coming. Only the launch whose turn it is has workers, so one ring serves the whole lane.
class BlockQueue {
 public:
  SMLEASE_DEVICE explicit BlockQueue(const Attempt& attempt) : attempt_(attempt) {}

  [[nodiscard]] SMLEASE_DEVICE int returned() const { return load_relaxed(&attempt_.slot->returned); }

  /// Takes the next `size` tickets, and returns the first.
  [[nodiscard]] SMLEASE_DEVICE U64 advance(U32 size) const {
    return atomicAdd(&slot().tickets, static_cast<U64>(size));
  }

  /// The blocks that those tickets stand for, if any.
  [[nodiscard]] SMLEASE_DEVICE Chunk chunk_at(U64 ticket, U32 size) const {
    const U64 left = attempt_.blocks - min(ticket, attempt_.blocks);
    return {ticket, static_cast<U32>(min(static_cast<U64>(size), left)), 0};
  }

  [[nodiscard]] SMLEASE_DEVICE Chunk take_returned() const {
    if (atomicAdd(&slot().returned, -1) <= 0) {
      atomicAdd(&slot().returned, 1);
      return Chunk(0);
    }
    U64* place = next_place(slot().popped);
    U64 bits = 0;
    while (bits == 0) bits = atomicExch(place, 0ULL);  // The worker that took this place is about to fill it.
    return Chunk(bits);
  }

  SMLEASE_DEVICE void hand_back(Chunk chunk) const {
    U64* place = next_place(slot().pushed);
    while (atomicCAS(place, 0ULL, chunk.bits()) != 0) {
    }
    atomicAdd(&slot().returned, 1);
  }

  /// Counts `blocks` as done. Whoever completes the launch lets the next one start, and tells the host.
  /// The fences release the worker's results: each addition to the count comes after those of its own blocks, so the
  /// flags come after all. The worker's barrier has ordered its other threads' writes before this thread's fence.
  SMLEASE_DEVICE void finish(U64 blocks) const {
    if (blocks != attempt_.blocks) {
      fence_device();
      if (atomicAdd(&slot().finished, blocks) + blocks != attempt_.blocks) return;
    }
    Slot& next = *attempt_.next_slot;
    next.tickets = next.finished = 0;
    next.pushed = next.popped = 0;  // `returned` is back at zero whenever a launch has finished.
    fence_system();
    publish(&attempt_.lane->finished, attempt_.turn);
    publish(attempt_.finished_flag, attempt_.turn);
  }

 private:
  [[nodiscard]] SMLEASE_DEVICE Slot& slot() const { return for_first_thread(attempt_.slot); }

  [[nodiscard]] SMLEASE_DEVICE U64* next_place(U32& counter) const {
    return &for_first_thread(attempt_.lane->returned + atomicAdd(&counter, 1U) % kReturnedChunks);
  }

  const Attempt& attempt_;
};

}  // namespace smlease::detail
