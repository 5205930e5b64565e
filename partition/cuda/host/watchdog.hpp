#pragma once

#include <smlease/partition/cuda/host/gpu_state.hpp>
#include <smlease/partition/dispatcher.hpp>
#include <smlease/partition/protocol.hpp>

#include <tuple>

namespace smlease::detail {

/// Checking mode: turns a launch that hangs into an error.
class Watchdog {
 public:
  Watchdog(GpuState& gpu, CUdeviceptr lane_board) : gpu_(gpu), lane_board_(lane_board) {}

  /// Call while the head has been issued and the lease has SMs. If the head has begun, and then starts no virtual
  /// block for the GPU's patience, stops the device and throws `DeviceError`.
  void watch(const Dispatcher& dispatcher, Epoch epoch);

 private:
  GpuState& gpu_;
  CUdeviceptr lane_board_;
  Clock::time_point look_at_{};
  std::tuple<Sequence, Epoch, U64, U32> seen_{};
};

}  // namespace smlease::detail
