#pragma once

#include <smlease/partition/cuda/device/state.cuh>

namespace smlease::detail {

/// Where a launch's virtual blocks come from: a counter, and a ring of the chunks that workers handed back.
class Tickets {
 public:
  SMLEASE_DEVICE explicit Tickets(const Attempt& attempt) : attempt_(attempt) {}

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
  SMLEASE_DEVICE void finish(U64 blocks) const {
    if (blocks != attempt_.blocks) {
      fence_device();
      if (atomicAdd(&slot().finished, blocks) + blocks != attempt_.blocks) return;
    }
    Slot& next = *attempt_.next_slot;
    next.tickets = next.finished = 0;
    next.pushed = next.popped = 0;  // `returned` is back at zero whenever a launch has finished.
    fence_system();
    publish(&attempt_.lane->finished, attempt_.sequence);
    publish(attempt_.finished_flag, attempt_.sequence);
  }

 private:
  [[nodiscard]] SMLEASE_DEVICE Slot& slot() const { return for_leader(attempt_.slot); }

  [[nodiscard]] SMLEASE_DEVICE U64* next_place(U32& counter) const {
    return &for_leader(attempt_.lane->returned + atomicAdd(&counter, 1U) % kReturnedChunks);
  }

  const Attempt& attempt_;
};

}  // namespace smlease::detail
