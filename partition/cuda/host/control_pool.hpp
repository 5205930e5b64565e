#pragma once

#include <smlease/partition/cuda/driver_api.hpp>
#include <smlease/partition/cuda/gpu.hpp>

#include <memory>
#include <mutex>
#include <vector>

namespace smlease::detail {

/// Room for the control block (in device memory) and the status block (in mapped host memory) of one lease or lane.
struct ControlMemory {
  CUdeviceptr control = 0;
  void* status = nullptr;
};
using SharedControl = std::shared_ptr<const ControlMemory>;

/// Hands out that memory without ever freeing any, which would wait for every kernel on the device.
/// Every member may be called from any thread, with the primary context current.
class ControlPool {
 public:
  /// Whatever else the host writes to a control block or copies from it goes through `stream` too.
  explicit ControlPool(CUstream stream) : stream_(stream) {}
  ControlPool(const ControlPool&) = delete;
  ControlPool& operator=(const ControlPool&) = delete;
  ~ControlPool();

  /// The status block and the first `control_bytes` of the control block are zero. The last owner returns it to the
  /// pool.
  [[nodiscard]] SharedControl acquire(std::size_t control_bytes);

  /// Keeps `controls` from reuse until `streams` are idle. Attempts at finished launches can be queued behind others'
  /// kernels for any length of time, and they still touch that memory.
  void retire(std::vector<GpuStream> streams, std::vector<SharedControl> controls);

 private:
  struct Retired {
    std::vector<GpuStream> streams;
    std::vector<SharedControl> controls;
  };

  [[nodiscard]] ControlMemory take();
  void add_slab();
  void reap();

  CUstream stream_;
  std::mutex mutex_;
  std::vector<ControlMemory> slabs_;
  std::vector<ControlMemory> free_;
  std::mutex retired_mutex_;  ///< Taken before `mutex_`.
  std::vector<Retired> retired_;
};

}  // namespace smlease::detail
