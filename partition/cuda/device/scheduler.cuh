// The protocol as a worker's first thread runs it. A worker draws virtual blocks in chunks, so that it seldom waits
// for memory, and works through a chunk in runs of a few microseconds, between which it can leave.
#pragma once

#include <smlease/partition/cuda/device/block_queue.cuh>

namespace smlease::detail {

// Tuned with the benchmark of marked kernels: longer runs and chunks suit even grids, shorter ones uneven grids.
constexpr float kSlowPace = 0.5F;
constexpr float kFirstPace = 2;
constexpr float kLongestRun = 8;
constexpr float kRunsPerChunk = 3;
constexpr float kTaper = 0.3F;
constexpr U32 kQuickLooks = 6;
/// A block that has been dropped this often runs to its end, so that frequent reclaims cannot starve it.
constexpr U32 kMostDrops = 10;

SMLEASE_DEVICE const U64* lease_word(const Attempt& attempt, U32 sm) {
  return &attempt.lease->words[sm / kSmsPerWord].value;
}

/// In the first thread, loads the epoch of this SM's lease word as a hint. The thread does not wait for the load until
/// it uses the value; the predicate keeps the compiler from copying it, which would be a use.
SMLEASE_DEVICE void peek_epoch(const Attempt& attempt, U32& epoch) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.relaxed.gpu.global.u32 %0, [%1 + 4]; }"
               : "+r"(epoch)
               : "l"(lease_word(attempt, sm_id())), "r"(static_cast<U32>(is_first_thread())));
}

/// Decides which virtual blocks a worker runs, and when it leaves.
///
/// A worker is counted in `LeaseControl::resident` from before its first look at the lease until after its last block.
/// It looks at the lease between any two runs. Those loads are relaxed, as the lease guards no data. Only the load of
/// `LaneControl::finished` acquires: it pairs with `BlockQueue::finish`, and shows the results of the launch before.
class Scheduler {
 public:
  SMLEASE_DEVICE explicit Scheduler(const Attempt& attempt)
      : attempt_(attempt), state_(worker_state()), queue_(attempt) {}

  /// For use after `enter`.
  SMLEASE_DEVICE Scheduler() : Scheduler(shared_attempt()) {}

  /// Joins the launch if this SM is leased and it is the launch's turn.
  SMLEASE_DEVICE void enter() {
    const U32 sm = sm_id();
    const U32 earlier = atomicAdd(&for_first_thread(attempt_.lease->resident + sm), 1U);
    const U64 word = load_relaxed(lease_word(attempt_, sm));
    const int returned = queue_.returned();
    state_ = {};
    copy_attempt();
    state_.sm = sm;
    state_.fastest_pace = kFirstPace;
    const U64 finished = load_acquire(&attempt_.lane->finished);
    state_.returned = returned;
    // Depending on `earlier` puts the first draw's look at the lease after the increment. So either a count of the
    // SM's workers includes this one, or this one sees every resize before that count.
    state_.working = is_leased(word) && earlier != ~0U && has_turn(finished);
  }

  /// Accounts for the run that has just ended, during which `peeked` was loaded, and returns the next.
  [[nodiscard]] SMLEASE_DEVICE uint4 next_run(U32 peeked) {
    Chunk chunk = state_.rest;
    U32 size = 1;
    if (chunk.count() != 0) {
      chunk = account_run(chunk);
      const bool peek_is_stale = chunk.count() != 0 && state_.pace < 1;
      if (state_.working && (peeked != state_.epoch || peek_is_stale)) state_.working = is_leased(load_word());
      if (chunk.count() == 0) size = chunk_size(attempt_.blocks - chunk.begin());
    }
    if (state_.working && chunk.count() == 0) chunk = draw(size);
    if (state_.working) chunk = share_if_long(chunk);
    state_.rest = chunk;
    if (!(state_.working || attempt_.blocks_wait) || chunk.count() == 0) return {state_.working, 0, 0, 0};

    U32 run = min(chunk.count(), static_cast<U32>(fmaxf(state_.pace, 1.0F)));
    const bool has_run = attempt_.pending != nullptr && !cut_to_pending(chunk.begin(), run);
    state_.run = run;
    state_.run_started = cycles();
    if (has_run) return {1, 0, 0, 0};  // The next call counts these blocks as finished.
    return locate(chunk.begin(), run);
  }

  /// After a resize: whether to drop the running block, which has `remaining` blocks of its run to do, counting itself.
  [[nodiscard]] SMLEASE_DEVICE bool wants_drop(U32 remaining) {
    if (attempt_.blocks_wait || is_leased(load_word())) return false;
    state_.working = false;
    return remaining != state_.run || state_.rest.drops() < kMostDrops;
  }

  SMLEASE_DEVICE void leave() {
    U32* resident = &for_first_thread(attempt_.lease->resident + state_.sm);
    if (!state_.revoked) {
      atomicSub(resident, 1U);
    } else if (atomicSub(resident, 1U) == 1) {
      publish(&attempt_.lease_status->left_at[state_.sm], state_.epoch);
    }
    if (state_.rest.count() != 0) queue_.hand_back(state_.rest);
    if (state_.finished != 0) queue_.finish(state_.finished);
  }

 private:
  /// Piece by piece, since all at once would take more registers than a small body does.
  SMLEASE_DEVICE void copy_attempt() const {
#pragma unroll 2
    for (U32 i = 0; i < sizeof(Attempt) / sizeof(uint4); ++i) {
      reinterpret_cast<uint4*>(&shared_attempt())[i] = reinterpret_cast<const uint4*>(&attempt_)[i];
    }
    asm volatile("" ::: "memory");
  }

  [[nodiscard]] SMLEASE_DEVICE U64 load_word() const { return load_relaxed(lease_word(attempt_, state_.sm)); }

  /// Goes by the newer of `word` and the attempt's own copy of the lease.
  [[nodiscard]] SMLEASE_DEVICE bool is_leased(U64 word) {
    const U32 sm = state_.sm;
    const auto epoch = static_cast<U32>(word >> kSmsPerWord);
    const bool word_is_newer = static_cast<int>(epoch - attempt_.epoch) > 0;
    const U32 mask = word_is_newer ? static_cast<U32>(word) : attempt_.mask[sm / kSmsPerWord];
    const bool leased = (mask >> sm % kSmsPerWord & 1) != 0;
    state_.epoch = epoch;
    state_.revoked = word_is_newer && !leased;
    return leased && sm == sm_id();  // Preemption may move a block.
  }

  /// Waits only while all that is left of the launch before is in the hands of running workers, so never for the host
  /// or for a block without a place. Mostly that launch's last worker is just about to report.
  [[nodiscard]] SMLEASE_DEVICE bool has_turn(U64 finished) {
    for (U32 looks = 0; finished + 2 == attempt_.turn; ++looks) {
      if (looks >= kQuickLooks) {
        const U64 tickets = load_relaxed(&attempt_.previous_slot->tickets);
        const int returned = load_relaxed(&attempt_.previous_slot->returned);
        if (!is_leased(load_word()) || tickets < attempt_.previous_blocks || returned > 0) return false;
        __nanosleep(512);
      }
      finished = load_acquire(&attempt_.lane->finished);
    }
    return finished + 1 == attempt_.turn;
  }

  /// Counts the blocks of the last run, and returns what it has left of `chunk`.
  [[nodiscard]] SMLEASE_DEVICE Chunk account_run(Chunk chunk) {
    const U32 elapsed = cycles() - state_.run_started;
    const U32 ran = state_.run - state_.unfinished;
    state_.finished += ran;
    const Chunk rest = chunk.without_first(ran);
    if (state_.unfinished != 0) {
      Drops& drops = for_first_thread(&attempt_.lease->drops);
      atomicAdd(&drops.blocks, 1ULL);
      atomicAdd(&drops.cycles, static_cast<U64>(elapsed));
      return {rest.begin(), rest.count(), rest.drops() + 1};
    }
    // A worker cannot leave or share its blocks in the middle of a run. So it trusts short blocks only step by step,
    // and in far smaller steps once it has met long ones.
    const float measured = __fdividef(static_cast<float>(ran) * attempt_.run_cycles, static_cast<float>(elapsed));
    const float pace = fminf(measured, state_.fastest_pace);
    const float trusted = pace < kSlowPace ? pace : state_.fastest_pace;
    state_.pace = pace;
    state_.fastest_pace = fminf(trusted * (trusted < kFirstPace ? 1.1F : 2), kLongestRun);
    return rest;
  }

  /// Near the end of the grid a chunk is a fraction of this worker's share of the blocks `beyond` its last, so that
  /// all workers end together. Simple kernels, whose blocks tend to be alike, take a share that fits one run whole.
  [[nodiscard]] SMLEASE_DEVICE U32 chunk_size(U64 beyond) {
    if (attempt_.one_each || (beyond == 0 && state_.returned <= 0)) state_.working = false;
    const float pace = state_.pace;
    const float share = static_cast<float>(beyond) * attempt_.per_worker - static_cast<float>(state_.drawn) / 2;
    const float at_once = attempt_.in_step ? 0 : fminf(share + 0.5F, pace);
    return static_cast<U32>(fmaxf(fminf(kRunsPerChunk * pace, fmaxf(share * kTaper, at_once)), 1.0F));
  }

  /// A returned chunk, or else up to `size` new blocks. The lease is read while the ticket is on its way, so that a
  /// draw costs one trip to memory.
  [[nodiscard]] SMLEASE_DEVICE Chunk draw(U32 size) {
    Chunk chunk = state_.returned > 0 ? queue_.take_returned() : Chunk(0);
    const U64 ticket = queue_.advance(chunk.count() == 0 ? size : 0);
    const U64 word = load_word();
    const int returned = queue_.returned();
    if (chunk.count() == 0) chunk = queue_.chunk_at(ticket, size);
    state_.returned = returned;
    state_.drawn = chunk.count();
    state_.working = is_leased(word) && (chunk.count() != 0 || returned > 0);
    return chunk;
  }

  /// Hands most of a chunk back if the blocks are far longer than those that it was sized by. That can add entries to
  /// the ring, so it stops well before the ring could fill.
  [[nodiscard]] SMLEASE_DEVICE Chunk share_if_long(Chunk chunk) {
    const float fitting = kRunsPerChunk * state_.pace;
    const bool is_long = fitting > 0 && static_cast<float>(chunk.count()) > fmaxf(2 * fitting, 1.0F);
    if (!is_long || state_.returned >= static_cast<int>(kReturnedChunks / 4)) return chunk;
    const auto kept = static_cast<U32>(fmaxf(fitting, 1.0F));
    queue_.hand_back(chunk.without_first(kept));
    state_.returned = max(state_.returned, 0) + 1;
    return {chunk.begin(), kept, chunk.drops()};
  }

  /// Shortens a run until all its blocks are pending or none is, and returns which.
  [[nodiscard]] SMLEASE_DEVICE bool cut_to_pending(U64 begin, U32& run) const {
    const auto bits = static_cast<U32>(load_relaxed(reinterpret_cast<const int*>(attempt_.pending) + begin / 32));
    const U32 first = static_cast<U32>(begin) % 32;
    const bool is_pending = (bits >> first & 1) != 0;
    const U32 others = (is_pending ? ~bits : bits) >> first;
    run = min(run, others == 0 ? 32 - first : __ffs(others) - 1);
    return is_pending;
  }

  [[nodiscard]] SMLEASE_DEVICE uint4 locate(U64 begin, U32 run) {
    if (begin < attempt_.grid[0]) return {static_cast<U32>(begin), 0, 0, run};
    if (attempt_.grid[0] == 0) {  // The one block that stands for an empty grid.
      state_.rest = Chunk(0);
      state_.finished = 1;
      return {};
    }
    // Exact, since a double holds 44 bits with room to spare, and far shorter than a 64-bit division.
    const auto row = static_cast<U32>((static_cast<double>(begin) + 0.5) * attempt_.per_grid_x);
    const U32 x = static_cast<U32>(begin) - row * attempt_.grid[0];
    if (row < attempt_.grid[1]) return {x, row, 0, run};
    return {x, row % attempt_.grid[1], row / attempt_.grid[1], run};
  }

  const Attempt& attempt_;
  WorkerState& state_;
  BlockQueue queue_;
};

}  // namespace smlease::detail
