#pragma once

#include <smlease/partition/cuda/host/gpu_state.hpp>
#include <smlease/partition/cuda/lane.hpp>
#include <smlease/partition/dispatcher.hpp>
#include <smlease/partition/protocol.hpp>

#include <functional>
#include <optional>
#include <tuple>

namespace smlease::detail {

/// Turns a launch that hangs into an error.
class Watchdog {
 public:
  explicit Watchdog(GpuState& gpu) : gpu_(gpu) {}

  /// Call while `head` is on the device. If `blocks_started` gives the same number for the GPU's patience, under one
  /// lease, stops the device and throws `DeviceError`.
  void watch(Sequence head, Epoch epoch, const std::function<std::optional<U64>()>& blocks_started);

 private:
  void stop_device();

  GpuState& gpu_;
  Clock::time_point look_at_{};
  std::tuple<Sequence, Epoch, std::optional<U64>> seen_{};
};

}  // namespace smlease::detail
