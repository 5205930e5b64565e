#pragma once

#include <smlease/partition/cuda/host/gpu_state.hpp>
#include <smlease/partition/dispatcher.hpp>
#include <smlease/partition/protocol.hpp>

#include <array>
#include <atomic>
#include <mutex>
#include <optional>

namespace smlease::detail {

/// A bit for each `%smid`, as the device reads them.
using LeaseMask = std::array<U32, kLeaseWords>;

struct LeaseSnapshot {
  LeaseView view;
  int cover_sms = 0;
  LeaseMask mask{};
};

/// The host's side of a lease. Every member may be called from any thread.
class LeaseState {
 public:
  explicit LeaseState(GpuState& gpu);

  [[nodiscard]] GpuState& gpu() const { return gpu_; }
  [[nodiscard]] const SharedControl& memory() const { return memory_; }

  [[nodiscard]] SmSet sms() const;
  [[nodiscard]] Epoch epoch() const { return epoch_.load(); }
  [[nodiscard]] LeaseSnapshot snapshot() const;
  Epoch resize(const SmSet& sms);
  [[nodiscard]] bool vacated(Epoch epoch);

  /// How many workers were on the lease at some time after `asked`. Empty until the device has answered.
  [[nodiscard]] std::optional<int> workers_since(Clock::time_point asked);

  /// A lane counts as active from before it reads the epoch for a launch until all its launches have finished.
  /// That and `epoch` are sequentially consistent, so either `vacated` sees the lane, or the lane sees the resize.
  void count_active_lane(int change) { active_lanes_ += change; }
  void count(AttemptOrder::Kind kind);
  [[nodiscard]] LeaseCounters counters() const;

 private:
  /// A copy of `LeaseControl::resident`, ordered after the writes of earlier resizes.
  struct WorkerCount {
    Clock::time_point started{};
    Epoch epoch = 0;
    bool arrived = true;
    int workers = 0;
  };

  [[nodiscard]] LeaseStatus& status() const { return *static_cast<LeaseStatus*>(memory_->status); }
  void write_words(const LeaseMask& mask, Epoch epoch) const;
  void note_revocations(const LeaseMask& mask, Epoch epoch);
  void request_count(Clock::time_point now);
  void receive_count();

  GpuState& gpu_;
  SharedControl memory_;
  std::atomic<int> active_lanes_ = 0;
  std::atomic<std::uint64_t> replays_ = 0;
  std::atomic<std::uint64_t> helpers_ = 0;

  mutable std::mutex mutex_;
  std::atomic<Epoch> epoch_ = 0;
  Epoch grown_ = 0;
  SmSet sms_;
  LeaseMask mask_{};
  std::array<Epoch, kMostSmIds> revoked_at_{};  ///< By `%smid`; zero if the SM is leased or known to be vacated.
  WorkerCount count_;
  Clock::time_point ask_at_{};  ///< When `vacated` may next call the driver.
};

}  // namespace smlease::detail
