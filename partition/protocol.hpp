// What the host and the blocks of a marked kernel tell each other; docs/elastic-launch.md explains the protocol.
// NVRTC compiles this file too, so it includes nothing and uses plain arrays.
#pragma once

#pragma GCC visibility push(default)

// NOLINTBEGIN(modernize-avoid-c-arrays)
namespace smlease::detail {

using U32 = unsigned;
using U64 = unsigned long long;

constexpr int kMostSmIds = 256;
constexpr int kSmsPerWord = 32;
constexpr int kLeaseWords = kMostSmIds / kSmsPerWord;
constexpr long long kMostVirtualBlocks = (1LL << 44) - 1;
/// The static shared memory that marking adds to a kernel.
constexpr int kWorkerSharedBytes = 288;
constexpr int kSlots = 256;
/// Four times the blocks that a GPU can hold, of which each can hand back one chunk.
constexpr U32 kReturnedChunks = 4 * 32 * kMostSmIds;

/// Virtual blocks given up at yield points, and how long they had run.
struct Drops {
  U64 blocks;
  U64 cycles;
};

/// A lease's control block, in device memory.
struct LeaseControl {
  /// The low half has a bit for each `%smid`, and the high half the epoch of the resize that wrote it.
  struct alignas(128) Word {
    U64 value;
  };
  Word words[kLeaseWords];
  U32 resident[kMostSmIds];  ///< The lease's physical blocks on each SM.
  Drops drops;
};

/// A lease's status block, in host memory that the device writes.
struct LeaseStatus {
  U32 left_at[kMostSmIds];   ///< The epoch that the last block to leave a revoked SM had seen.
  U32 resident[kMostSmIds];  ///< Where copies of `LeaseControl::resident` arrive.
};

/// The progress of one launch, shared by all its attempts.
struct Slot {
  alignas(128) U64 tickets;   ///< Virtual blocks drawn; runs past their number.
  U64 finished;               ///< Virtual blocks run by workers that have left.
  alignas(128) int returned;  ///< Chunks waiting in `LaneControl::returned`.
  U32 pushed;
  U32 popped;
};

/// A lane's control block, in device memory. All zeros is the state before the first launch.
struct LaneControl {
  alignas(128) U64 finished;  ///< The number of the last launch that has finished.
  Slot slots[kSlots];
  U64 returned[kReturnedChunks];  ///< A ring that the oldest unfinished launch owns. Zero is an empty place.
};

/// A lane's status block, in host memory that the device writes.
struct LaneStatus {
  U64 finished[kSlots];  ///< The number of the last launch that finished in each slot.
};

/// What the probe at start-up finds.
struct SmsSeen {
  U32 count;
  U32 seen[kMostSmIds + 1];  ///< By `%smid`. The last stands for all beyond.
};

/// The first parameter of a marked kernel: one try at running what is left of a launch.
struct alignas(16) Attempt {
  LeaseControl* lease;
  LeaseStatus* lease_status;
  LaneControl* lane;
  U64* finished_flag;  ///< The slot's place in the lane's status block.
  Slot* slot;
  const Slot* previous_slot;
  Slot* next_slot;  ///< Cleared by whoever finishes this launch.
  U64 turn;
  U64 blocks;           ///< Virtual blocks; an empty grid counts as one.
  U64 previous_blocks;  ///< The same of the launch before.
  double per_grid_x;    ///< 1 / grid[0].
  U32 grid[3];          ///< All zero for an empty grid.
  U32 threads;
  float per_worker;  ///< 1 / the number of blocks that the lease can hold.
  float run_cycles;  ///< How long a worker should go between looks at the lease.
  U32 epoch;
  U32 mask[kLeaseWords];  ///< The lease at `epoch`, in case the device's copy lags behind.
  U32 one_each;           ///< There is a physical block on the lease for each virtual one.
  U32 in_step;            ///< The kernel has shared memory or barriers, so a worker runs one virtual block at a time.
};

/// The first parameter of a kernel compiled with `SMLEASE_UNTRANSFORMED`.
struct Untransformed {};

}  // namespace smlease::detail
// NOLINTEND(modernize-avoid-c-arrays)

#pragma GCC visibility pop
