// A worker is a physical block of a marked kernel. This is what it keeps, and how it reads what others write.
#pragma once

#include <smlease/partition/protocol.hpp>

#define SMLEASE_DEVICE __device__ __forceinline__

namespace smlease::detail {

/// Consecutive virtual blocks, packed as they wait in the ring of returned chunks.
class Chunk {
 public:
  Chunk() = default;
  SMLEASE_DEVICE explicit Chunk(U64 bits) : bits_(bits) {}
  SMLEASE_DEVICE Chunk(U64 begin, U32 count, U32 drops) : bits_(begin << 20 | count << 4 | drops) {}

  [[nodiscard]] SMLEASE_DEVICE U64 bits() const { return bits_; }
  [[nodiscard]] SMLEASE_DEVICE U64 begin() const { return bits_ >> 20; }
  [[nodiscard]] SMLEASE_DEVICE U32 count() const { return static_cast<U32>(bits_) >> 4 & 0xffff; }
  /// How often the first block has been dropped.
  [[nodiscard]] SMLEASE_DEVICE U32 drops() const { return static_cast<U32>(bits_) & 0xf; }

 private:
  U64 bits_;
};

/// In shared memory, to leave the registers to the body. A multiple of 16 bytes, so that the body's arrays stay
/// aligned.
struct alignas(16) WorkerState {
  uint4 next;  ///< The chunk for all threads: its first block in x, y and z, and its length in w. Zero: leave.
  // Flags for all threads. They come in pairs used in turn, because the leader may be one barrier ahead of a reader.
  U32 stop[2];  ///< The chunk ends after this virtual block.
  U32 drop[2];  ///< The virtual block ends at this yield point.
  int votes;
  int barrier_balance;  ///< Checking mode: zero unless returned threads met a barrier that is not ours.
  // The rest is written by the leader alone.
  Chunk chunk;
  U64 finished;
  U32 sm;
  U32 epoch;  ///< Of the lease word as last seen.
  U32 chunk_started;
  U32 block_started;
  U32 unfinished;  ///< Blocks of the chunk that `stop` cut off.
  bool checking;
  bool working;
  bool revoked;       ///< The device's copy of the lease lacks this SM.
  bool any_returned;  ///< Chunks were waiting in the ring at the last look.
};

SMLEASE_DEVICE WorkerState& worker_state() {
  __shared__ WorkerState state;
  return state;
}

SMLEASE_DEVICE bool is_leader() { return (threadIdx.x | threadIdx.y | threadIdx.z) == 0; }

SMLEASE_DEVICE U32 sm_id() {
  U32 id;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
  return id;
}

SMLEASE_DEVICE U32 cycles() {
  U32 now;
  asm volatile("mov.u32 %0, %%clock;" : "=r"(now));
  return now;
}

SMLEASE_DEVICE U64 load_relaxed(const U64* address) {
  U64 value;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(address));
  return value;
}

SMLEASE_DEVICE int load_relaxed(const int* address) {
  int value;
  asm volatile("ld.relaxed.gpu.global.s32 %0, [%1];" : "=r"(value) : "l"(address));
  return value;
}

SMLEASE_DEVICE U64 load_acquire(const U64* address) {
  U64 value;
  asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
  return value;
}

/// For words that other blocks or the host poll.
template <class Word>
SMLEASE_DEVICE void publish(Word* address, Word value) {
  *static_cast<volatile Word*>(address) = value;
}

SMLEASE_DEVICE void fence_device() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }
SMLEASE_DEVICE void fence_system() { asm volatile("fence.acq_rel.sys;" ::: "memory"); }

}  // namespace smlease::detail
