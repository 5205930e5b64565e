// The protocol as a worker's first thread runs it: join a launch, draw chunks, hand back what it cannot run, leave.
#pragma once

#include <smlease/partition/cuda/device/state.cuh>

namespace smlease::detail {

constexpr U32 kLongestChunk = 128;
constexpr U32 kMostDrops = 10;

class Leader {
 public:
  SMLEASE_DEVICE explicit Leader(const Attempt& attempt) : attempt_(attempt), state_(worker_state()) {}

  /// Joins the launch if this SM is leased and it is the launch's turn.
  SMLEASE_DEVICE void enter() {
    const U32 sm = sm_id();
    const U32 earlier = atomicAdd(&attempt_.lease->resident[sm], 1U);
    const U64 word = load_relaxed(lease_word(sm));
    const int returned = load_relaxed(&slot().returned);
    const U64 finished = load_acquire(&attempt_.lane->finished);
    state_ = {};
    state_.sm = sm;
    state_.checking = attempt_.checking;
    state_.any_returned = returned > 0;
    // Depending on `earlier` puts the first draw's look at the lease after the increment. So either a count of the
    // SM's workers includes this one, or this one sees every resize before that count.
    state_.working = is_leased(word) && earlier != ~0U && has_turn(finished);
  }

  /// Accounts for the chunk that has just run and sets `WorkerState::next`.
  SMLEASE_DEVICE void draw() {
    const U32 size = state_.chunk.count() == 0 ? 1 : settle();
    const Chunk chunk = state_.working ? take(size) : Chunk(0);
    state_.chunk = chunk;
    state_.next = chunk.count() == 0 ? uint4{} : locate(chunk);
    state_.chunk_started = state_.block_started = cycles();
  }

  /// Called before the barrier that ends a virtual block, with `remaining` blocks in the chunk counting that one.
  SMLEASE_DEVICE void end_block(U32 remaining, bool dropped) {
    const U32 now = cycles();
    if (dropped) {
      atomicAdd(&attempt_.lease->drops.blocks, 1ULL);
      atomicAdd(&attempt_.lease->drops.cycles, static_cast<U64>(now - state_.block_started));
      state_.working = false;
    }
    state_.block_started = now;
    // Blocks can be far longer than those by which the chunk was sized.
    if (dropped || (remaining > 1 && now - state_.chunk_started > 2 * attempt_.chunk_cycles)) {
      state_.unfinished = dropped ? remaining : remaining - 1;
      state_.stop[remaining & 1] = 1;
    }
  }

  /// Starts a load of the epoch that `wants_drop` takes.
  [[nodiscard]] SMLEASE_DEVICE U32 peek_epoch() const {
    return static_cast<U32>(load_relaxed(reinterpret_cast<const int*>(lease_word(state_.sm)) + 1));
  }

  /// Whether to drop the running block, which leaves `remaining` in the chunk counting itself.
  [[nodiscard]] SMLEASE_DEVICE bool wants_drop(U32 epoch, U32 remaining) {
    if (epoch == state_.epoch || is_leased(load_relaxed(lease_word(state_.sm)))) return false;
    return remaining != state_.chunk.count() || state_.chunk.drops() < kMostDrops;
  }

  SMLEASE_DEVICE void leave() {
    if (state_.barrier_balance != 0) {
      publish(&attempt_.lane_mailbox->mixed_barrier, attempt_.sequence);
      fence_system();
      __trap();
    }
    U32* resident = &attempt_.lease->resident[state_.sm];
    if (!state_.revoked) {
      atomicSub(resident, 1U);
    } else if (atomicSub(resident, 1U) == 1) {
      publish(&attempt_.lease_mailbox->left_at[state_.sm], state_.epoch);
    }
    const U64 finished = state_.finished;
    if (finished == 0) return;
    if (finished != attempt_.blocks) {
      fence_device();
      if (atomicAdd(&slot().finished, finished) + finished != attempt_.blocks) return;
    }
    finish_launch();
  }

 private:
  [[nodiscard]] SMLEASE_DEVICE Slot& slot() const { return attempt_.lane->slots[attempt_.slot]; }
  [[nodiscard]] SMLEASE_DEVICE const U64* lease_word(U32 sm) const {
    return &attempt_.lease->words[sm / kSmsPerWord].value;
  }

  /// Goes by the newer of `word` and the attempt's own copy of the lease.
  [[nodiscard]] SMLEASE_DEVICE bool is_leased(U64 word) {
    const U32 sm = state_.sm;
    const U32 epoch = static_cast<U32>(word >> 32);
    const bool word_is_newer = static_cast<int>(epoch - attempt_.epoch) > 0;
    const U32 mask = word_is_newer ? static_cast<U32>(word) : attempt_.mask[sm / kSmsPerWord];
    const bool leased = (mask >> sm % kSmsPerWord & 1) != 0;
    state_.epoch = epoch;
    state_.revoked = word_is_newer && !leased;
    return leased && sm == sm_id();  // Preemption may move a block.
  }

  /// The guard. It waits only while all that is left of the launch before is in the hands of running workers, which
  /// happens when that launch had several attempts; so it never waits for the host, or for a block without a place.
  [[nodiscard]] SMLEASE_DEVICE bool has_turn(U64 finished) {
    const Slot& previous = attempt_.lane->slots[attempt_.previous_slot];
    while (finished + 2 == attempt_.sequence) {
      const U64 tickets = load_relaxed(&previous.tickets);
      const int returned = load_relaxed(&previous.returned);
      if (!is_leased(load_relaxed(lease_word(state_.sm))) || tickets < attempt_.previous_blocks || returned > 0) {
        return false;
      }
      __nanosleep(256);
      finished = load_acquire(&attempt_.lane->finished);
    }
    return finished + 1 == attempt_.sequence;
  }

  /// Returns the size of the next chunk: as many blocks as last `chunk_cycles`, and fewer near the end of the grid.
  [[nodiscard]] SMLEASE_DEVICE U32 settle() {
    const Chunk chunk = state_.chunk;
    const U32 unfinished = state_.unfinished;
    const U32 ran = chunk.count() - unfinished;
    state_.finished += ran;
    if (unfinished != 0) {
      const U32 drops = (ran == 0 ? chunk.drops() : 0) + (state_.working ? 0 : 1);
      hand_back(Chunk(chunk.begin() + ran, unfinished, drops));
      state_.unfinished = state_.stop[0] = state_.stop[1] = state_.drop[0] = state_.drop[1] = 0;
      state_.any_returned = true;
      return 1;
    }
    const U64 beyond = attempt_.blocks - chunk.begin() - ran;
    if (attempt_.one_each || (beyond == 0 && !state_.any_returned)) state_.working = false;
    const auto blocks = static_cast<float>(ran);
    const float timely = __fdividef(blocks * static_cast<float>(attempt_.chunk_cycles),
                                    static_cast<float>(cycles() - state_.chunk_started));
    const float fair = (__fdividef(static_cast<float>(beyond), static_cast<float>(attempt_.workers)) - blocks) / 2;
    return static_cast<U32>(fminf(fmaxf(fminf(timely, fair), fmaxf(timely / 4, 1.0F)), kLongestChunk));
  }

  /// Up to `size` blocks, returned ones first, or none if the worker should leave. The lease is read while the ticket
  /// is on its way, so that a draw costs one trip to memory.
  [[nodiscard]] SMLEASE_DEVICE Chunk take(U32 size) {
    for (bool from_ring = state_.any_returned;; from_ring = !from_ring) {
      const U64 word = load_relaxed(lease_word(state_.sm));
      const int returned = load_relaxed(&slot().returned);
      const Chunk chunk = from_ring ? take_returned() : take_new(size);
      // Splitting adds an entry to the ring in the end, so it stops well before the ring could fill.
      const bool splits = returned < static_cast<int>(kReturnedChunks / 4);
      const U32 kept = !is_leased(word) ? 0 : splits ? min(size, chunk.count()) : chunk.count();
      state_.any_returned = returned > 0 || kept < chunk.count();
      if (kept < chunk.count()) {
        hand_back(Chunk(chunk.begin() + kept, chunk.count() - kept, kept == 0 ? chunk.drops() : 0));
      }
      if (chunk.count() != 0 || (!from_ring && returned <= 0)) return {chunk.begin(), kept, chunk.drops()};
    }
  }

  [[nodiscard]] SMLEASE_DEVICE Chunk take_new(U32 size) const {
    const U64 begin = atomicAdd(&slot().tickets, static_cast<U64>(size));
    if (begin >= attempt_.blocks) return Chunk(0);
    return {begin, static_cast<U32>(min(static_cast<U64>(size), attempt_.blocks - begin)), 0};
  }

  [[nodiscard]] SMLEASE_DEVICE Chunk take_returned() const {
    if (atomicSub(&slot().returned, 1) <= 0) {
      atomicAdd(&slot().returned, 1);
      return Chunk(0);
    }
    U64* place = &attempt_.lane->returned[atomicAdd(&slot().popped, 1U) % kReturnedChunks];
    U64 bits = 0;
    while (bits == 0) bits = atomicExch(place, 0ULL);  // The worker that took this place is about to fill it.
    return Chunk(bits);
  }

  SMLEASE_DEVICE void hand_back(Chunk chunk) const {
    U64* place = &attempt_.lane->returned[atomicAdd(&slot().pushed, 1U) % kReturnedChunks];
    while (atomicCAS(place, 0ULL, chunk.bits()) != 0) {
    }
    atomicAdd(&slot().returned, 1);
  }

  [[nodiscard]] SMLEASE_DEVICE uint4 locate(Chunk chunk) {
    const U64 begin = chunk.begin();
    if (begin < attempt_.grid[0]) return {static_cast<U32>(begin), 0, 0, chunk.count()};
    if (attempt_.grid[0] == 0) {  // The one block that stands for an empty grid.
      state_.finished = 1;
      return {};
    }
    // Exact, since a double holds 44 bits with room to spare, and far shorter than a 64-bit division.
    const auto row = static_cast<U32>((static_cast<double>(begin) + 0.5) * attempt_.per_grid_x);
    const U32 x = static_cast<U32>(begin) - row * attempt_.grid[0];
    return {x, row % attempt_.grid[1], row / attempt_.grid[1], chunk.count()};
  }

  SMLEASE_DEVICE void finish_launch() const {
    Slot& next = attempt_.lane->slots[attempt_.next_slot];
    next.tickets = next.finished = 0;
    next.pushed = next.popped = 0;  // `returned` is back at zero whenever a launch has finished.
    fence_system();
    publish(&attempt_.lane->finished, attempt_.sequence);
    publish(&attempt_.lane_mailbox->finished[attempt_.slot], attempt_.sequence);
  }

  const Attempt& attempt_;
  WorkerState& state_;
};

}  // namespace smlease::detail
