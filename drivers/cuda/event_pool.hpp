#pragma once

#include <smlease/partition/cuda/driver_api.hpp>

#include <utility>
#include <vector>

namespace smlease::detail {

/// Events for one thread, used again and again. The GPU's context must be current.
class EventPool {
 public:
  /// An event after the work that is on `stream` now.
  [[nodiscard]] GpuEvent record(CUstream stream) {
    if (idle_.empty()) idle_.push_back(make_event());
    SMLEASE_CU(cuEventRecord, idle_.back().get(), stream);
    GpuEvent event = std::move(idle_.back());
    idle_.pop_back();
    return event;
  }

  /// Whether `event` has been passed, in which case it returns to the pool and becomes null. Null counts as passed.
  [[nodiscard]] bool passed(GpuEvent& event) {
    if (!event) return true;
    const CUresult result = SMLEASE_CU_ENTRY(cuEventQuery)(event.get());
    if (result == CUDA_ERROR_NOT_READY) return false;
    check_cuda(result, "cuEventQuery");
    idle_.push_back(std::move(event));
    return true;
  }

  /// Makes later work on `later` start after the work that is on `earlier` now.
  void order(CUstream earlier, CUstream later) {
    idle_.push_back(record(earlier));
    SMLEASE_CU(cuStreamWaitEvent, later, idle_.back().get(), 0);
  }

 private:
  std::vector<GpuEvent> idle_;
};

}  // namespace smlease::detail
