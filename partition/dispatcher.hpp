#pragma once

#include <smlease/common/counter.hpp>
#include <smlease/partition/sm_lease.hpp>

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

namespace smlease::detail {

/// Numbers the launches that a lane gives to workers, from 1.
using Turn = Counter<struct TurnKind>;

using Clock = std::chrono::steady_clock;

/// What the dispatcher needs to know of a lease.
struct LeaseView {
  Epoch epoch = 0;
  Epoch grown = 0;  ///< The latest epoch that added an SM.
  int sms = 0;
  int cover = 0;       ///< Names the smallest partition that streams can be confined to and that holds the lease.
  bool exact = false;  ///< The cover has no other SMs, so no block of a launch can land outside the lease.
};

/// An order to queue one attempt at a launch.
struct AttemptOrder {
  enum class Kind : std::uint8_t { first, replay, helper };

  Turn turn = 0;
  Kind kind = Kind::first;
  int stream = 0;
  int previous_slot = 0;
  int slot = 0;
  int next_slot = 0;
};

/// The device, as a dispatcher sees it. No call waits.
class LaneDevice {
 public:
  LaneDevice() = default;
  LaneDevice(const LaneDevice&) = delete;
  LaneDevice& operator=(const LaneDevice&) = delete;
  virtual ~LaneDevice() = default;

  [[nodiscard]] virtual Clock::time_point now() = 0;
  /// The lease now. Later attempts go by this view, until the next call.
  [[nodiscard]] virtual const LeaseView& lease() = 0;
  [[nodiscard]] virtual bool has_finished(Turn turn, int slot) = 0;

  /// Makes stream number `stream`, which is the next unused number or replaces an idle stream.
  virtual void open_stream(int stream, int cover) = 0;
  [[nodiscard]] virtual bool is_idle(int stream) = 0;
  virtual void issue(const AttemptOrder& order) = 0;

  /// Whether the lease held fewer workers than launch `turn` could use, at some time after `asked`.
  /// Empty until the answer has arrived.
  [[nodiscard]] virtual std::optional<bool> is_underfilled(Turn turn, Clock::time_point asked) = 0;
};

/// Decides which attempts a lane queues, where and when, so that each launch finishes whatever becomes of any one
/// attempt. Launches go in order on one stream, the chain. The oldest unfinished launch is the head.
class Dispatcher {
 public:
  /// The most launches that are on the device at once.
  static constexpr std::uint64_t kWidestWindow = 32;
  static constexpr int kMostStreams = 16;

  explicit Dispatcher(LaneDevice& device);

  [[nodiscard]] Turn launched() const { return launched_; }
  [[nodiscard]] Turn finished() const { return finished_; }
  /// Whether an unfinished launch has had an attempt.
  [[nodiscard]] bool has_started() const { return started_ > finished_; }
  /// Whether every launch has had one.
  [[nodiscard]] bool is_all_issued() const { return started_ == launched_; }
  [[nodiscard]] int head_slot() const { return slot_of(finished_ + 1); }

  /// Adds a launch, for `poll` to issue.
  Turn add() { return ++launched_; }
  void poll();

 private:
  struct Stream {
    int cover = 0;
    bool busy = false;  ///< Not seen idle since its last attempt.
    Turn first = 0;     ///< While busy, attempts at the launches `first` to `last` may not have ended.
    Turn last = 0;
  };

  [[nodiscard]] int slot_of(Turn turn) const { return slots_[turn.value() % slots_.size()]; }
  [[nodiscard]] int busy_streams() const;
  [[nodiscard]] std::optional<int> idle_stream(int cover);
  [[nodiscard]] std::optional<int> free_slot();
  void query_streams();

  bool collect(Clock::time_point now);
  void watch_head(Clock::time_point now);
  void disturb(Clock::time_point now);
  void check(const LeaseView& lease, Clock::time_point now);
  void check_occupancy(const LeaseView& lease, Clock::time_point now);
  bool restart(const LeaseView& lease, AttemptOrder::Kind kind);
  void feed(const LeaseView& lease);
  bool issue(Turn turn, int stream, AttemptOrder::Kind kind);

  LaneDevice& device_;
  Turn launched_ = 0;
  Turn finished_ = 0;
  Turn started_ = 0;  ///< The last launch that has had an attempt.
  std::uint64_t window_ = kWidestWindow;
  Epoch epoch_ = 0;
  Epoch grown_ = 0;  ///< The growth that the head's attempts know of.

  std::vector<Stream> streams_;
  std::optional<int> chain_;
  Turn chained_ = 0;            ///< The last launch that the chain has been given or need not be.
  Turn shared_ = 0;             ///< The last launch that another stream than the chain has been given.
  bool chain_drained_ = false;  ///< It ran dry while the head was still unfinished.

  std::vector<int> slots_;  ///< A ring, by turn.
  std::vector<Turn> slot_users_;
  int last_slot_ = 0;

  Clock::time_point disturbed_at_{};
  Clock::time_point watched_since_{};
  Clock::time_point check_at_{};
  Clock::time_point occupancy_check_at_{};
};

}  // namespace smlease::detail
