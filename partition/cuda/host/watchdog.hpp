#pragma once

#include <smlease/partition/cuda/host/gpu_state.hpp>
#include <smlease/partition/dispatcher.hpp>
#include <smlease/partition/protocol.hpp>

#include <tuple>

namespace smlease::detail {

/// Checking mode: turns a launch that hangs into an error.
class Watchdog {
 public:
  Watchdog(GpuState& gpu, CUdeviceptr lane_control) : gpu_(gpu), lane_control_(lane_control) {}

  /// Call while the head has been issued and the lease has SMs. If the head has begun, and then starts no virtual
  /// block for the GPU's patience, stops the device and throws `DeviceError`.
  void watch(const Dispatcher& dispatcher, Epoch epoch);

 private:
  GpuState& gpu_;
  CUdeviceptr lane_control_;
  Clock::time_point look_at_{};
  std::tuple<Turn, Epoch, U64, U32> seen_{};
};

}  // namespace smlease::detail
