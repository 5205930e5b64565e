#pragma once

#include <smlease/partition/cuda/host/launch.hpp>
#include <smlease/partition/cuda/host/lease_state.hpp>
#include <smlease/partition/cuda/lane.hpp>

#include <deque>
#include <optional>

namespace smlease::detail {

/// Runs a lane's oldest launches with workers, by carrying out a dispatcher's orders on CUDA. A launch that it has been
/// given stays with it until it has finished.
class WorkerLauncher final : LaneDevice {
 public:
  WorkerLauncher(LeaseState& lease, SharedControl memory, const LaneOptions& options);

  /// Takes a launch for `collect` to issue, unless it has enough for now. The launch must stay until it has finished.
  [[nodiscard]] bool add(Launch& launch);

  /// Keeps the launches going, and returns how many have finished since the last call. Never waits.
  [[nodiscard]] std::size_t collect();

  [[nodiscard]] bool is_all_issued() const { return dispatcher_.is_all_issued(); }

  /// A number that changes when a block of the oldest launch starts. Empty before the first has, and also after the
  /// last unless `to_the_end`.
  [[nodiscard]] std::optional<U64> blocks_started(bool to_the_end) const;

  /// Waits for the attempts that could still run a block if `waits`, and gives up the streams.
  [[nodiscard]] std::vector<std::shared_ptr<CUstream_st>> close(bool waits) noexcept;

 private:
  Clock::time_point now() override { return Clock::now(); }
  const LeaseView& lease() override;
  bool has_finished(Turn turn, int slot) override;
  void open_stream(int stream, int cover) override;
  bool is_idle(int stream) override;
  std::optional<bool> is_underfilled(Turn turn, Clock::time_point asked) override;
  void issue(const AttemptOrder& order) override;

  [[nodiscard]] const Launch& launch_at(Turn turn) const { return *launches_[turn - collected_ - 1]; }
  [[nodiscard]] int places_for(const Launch& launch) const;
  [[nodiscard]] std::int64_t physical_blocks(const Launch& launch, AttemptOrder::Kind kind) const;
  [[nodiscard]] Attempt describe(const Launch& launch, const AttemptOrder& order) const;

  LeaseState& lease_;
  GpuState& gpu_;
  SharedControl memory_;
  LaneOptions options_;
  LeaseSnapshot snapshot_;
  Dispatcher dispatcher_;
  std::vector<std::shared_ptr<CUstream_st>> streams_;

  std::deque<const Launch*> launches_;  ///< Those after `collected_`.
  Turn collected_;
  std::int64_t last_blocks_ = 0;
};

}  // namespace smlease::detail
