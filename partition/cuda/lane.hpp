#pragma once

#include <smlease/common/counter.hpp>
#include <smlease/partition/cuda/gpu_lease.hpp>
#include <smlease/partition/kernel_call.hpp>

#include <memory>
#include <utility>

#pragma GCC visibility push(default)

namespace smlease {

/// Numbers the launches of a lane from 1.
using Sequence = Counter<struct SequenceKind>;

struct LaneOptions {
  bool urgent = false;  ///< The lane's blocks get free places on an SM before those of other lanes and streams.
};

/// Marked launches on one lease, run in order. One thread uses a lane at a time, and it must not outlive its lease.
///
/// A lane has no thread: parked launches, replays and growth proceed only inside `launch`, `poll` and `wait`. Other
/// work may use a launch's results once `poll` has reported it, and no sooner; synchronising the device is not enough.
/// After a device fault every call throws `DeviceError`.
class Lane {
 public:
  explicit Lane(GpuLease& lease, const LaneOptions& options = {});
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  /// Finishes the launches for as long as the lease has SMs, and drops the rest. No virtual block runs afterwards.
  ~Lane();

  /// Never waits, though CUDA may when it loads a kernel on first use. Throws `UsageError`, and changes nothing, if the
  /// kernel is not marked or the device cannot run it in that shape.
  Sequence launch(const KernelCall& call);

  template <class... Parameters, class... Arguments>
  Sequence launch(void (*kernel)(Parameters...), const LaunchShape& shape, Arguments&&... arguments) {
    return launch(smlease::bind(kernel, shape, std::forward<Arguments>(arguments)...));
  }

  /// The next launch starts after the work that is queued on `stream` now.
  void follow(CUstream_st* stream);

  /// The number of the latest launch, or 0.
  [[nodiscard]] Sequence launched() const;

  /// Keeps the launches going, and returns the number of the last one that has finished. Never waits.
  Sequence poll();

  /// Polls until launch `sequence` has finished. While the lease is empty that takes a resize from another thread.
  void wait(Sequence sequence);
  void wait() { wait(launched()); }

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace smlease

#pragma GCC visibility pop
