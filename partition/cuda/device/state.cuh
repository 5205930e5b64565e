// A worker is a physical block of a marked kernel. This is what it keeps, and how it reads what others write.
#pragma once

#include <smlease/partition/protocol.hpp>

#define SMLEASE_DEVICE __device__ __forceinline__

/// Shows smlease-guard a place in the PTX, and makes no instruction.
#define SMLEASE_MARKER(name) asm volatile("{ .reg .pred smlease_" #name "; }")

/// Sets `variable` to `value`, unless smlease-guard puts another in its place. It is unknown to the compiler, and a
/// constant to the assembler, which drops the code that it rules out.
#define SMLEASE_SETTING(name, variable, value) \
  asm volatile("{ .reg .pred smlease_" #name "; mov.u32 %0, " #value "; }" : "=r"(variable))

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
  [[nodiscard]] SMLEASE_DEVICE Chunk without_first(U32 blocks) const {
    return blocks == 0 ? *this : Chunk(begin() + blocks, count() - blocks, 0);
  }

 private:
  U64 bits_;
};

constexpr U32 kCounterPairs = 4;

/// In shared memory, to leave the registers to the body. Aligned, so that the body's own arrays are too.
/// Pairs are used in turn, because a writer may be one barrier ahead of a reader.
struct alignas(16) WorkerState {
  /// The next run of blocks: the first one's index in x, y and z, and their number in w.
  /// If w is zero, x says whether to ask again or to leave.
  uint4 runs[2];
  U32 finished_threads[kCounterPairs][2];  ///< Threads that have left the body; each block takes the next pair.
  U32 drop[2];                             ///< The block ends at this yield point.
  U32 unfinished;                          ///< Set when a block is dropped: what is left of its run, counting it.
  int votes;

  // The rest is the first thread's.
  Chunk rest;  ///< What is left of the chunk, from the start of the current run.
  U64 finished;
  U32 run_started;
  float pace;  ///< How many blocks fit a run; zero before the first.
  float fastest_pace;
  U32 epoch;     ///< Of the lease word as last judged.
  int returned;  ///< Chunks in the ring at the last look.
  U32 sm;
  unsigned char drawn;  ///< The chunk's whole length.
  unsigned char run;
  bool working;
  bool revoked;  ///< The device's copy of the lease lacks this SM.
};
static_assert(sizeof(WorkerState) + sizeof(Attempt) == kWorkerSharedBytes);

SMLEASE_DEVICE WorkerState& worker_state() {
  __shared__ WorkerState state;
  return state;
}

/// The first thread's copy of the kernel's parameter, which itself the compiler would hold in registers throughout the
/// body.
SMLEASE_DEVICE Attempt& shared_attempt() {
  __shared__ Attempt attempt;
  return attempt;
}

SMLEASE_DEVICE bool is_first_thread() { return (threadIdx.x | threadIdx.y | threadIdx.z) == 0; }

SMLEASE_DEVICE U32 sm_id() {
  U32 id;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
  return id;
}

/// `*address`, in global memory, for the first thread's atomics. Adding its lane, which is zero, hides from the
/// compiler that all threads would have the same address. It would else wrap each atomic in code that combines a warp's
/// operands.
template <class Value>
SMLEASE_DEVICE Value& for_first_thread(Value* address) {
  U32 lane;
  asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
  __builtin_assume(__isGlobal(address));
  return address[lane];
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
