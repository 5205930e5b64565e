#pragma once

#include <smlease/common/error.hpp>
#include <smlease/drivers/cpu/floating_point.hpp>
#include <smlease/drivers/cpu/parallel_libraries.hpp>
#include <smlease/partition/index_set.hpp>

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>

namespace smlease::detail {

/// Holds the calling thread to some cores, or lets it run on any if there are none.
using Pin = std::function<void(const CpuSet&)>;

/// The cores for some threads that have none of their own: those that drive devices, do background jobs or supervise.
/// Each moves there by itself, so a resize makes no system call for them. Thread-safe.
class HelperAffinity {
 public:
  /// Keeps one thread on those cores.
  class Follower {
   public:
    explicit Follower(const HelperAffinity& affinity) : affinity_(affinity) {}

    /// To be called between jobs. It also undoes what a job did to the floating-point modes. Cheap unless the
    /// cores have changed.
    void follow() {
      affinity_.floating_point_.restore();
      if (affinity_.version_.load(std::memory_order_acquire) != version_) version_ = affinity_.apply();
    }

   private:
    const HelperAffinity& affinity_;
    std::uint64_t version_ = 0;
  };

  explicit HelperAffinity(const Pin& pin) : pin_(pin) {}

  void assign(const CpuSet& cpus) {
    const std::scoped_lock lock(mutex_);
    if (cpus == cpus_) return;
    cpus_ = cpus;
    ++version_;
  }

 private:
  std::uint64_t apply() const {
    std::unique_lock lock(mutex_);
    const CpuSet cpus = cpus_;
    const std::uint64_t version = version_;
    lock.unlock();
    try {
      if (const ParallelLibraries& libraries = ParallelLibraries::current(); libraries.move_threads()) {
        pin_({});
        libraries.stop_moving_threads();
      }
      pin_(cpus);
    } catch (const Error&) {
      // Its work is done all the same, on the cores that it has.
    }
    return version;
  }

  const Pin& pin_;
  const FloatingPointModes floating_point_;
  std::atomic<std::uint64_t> version_ = 1;  // A new thread has the cores of its maker, which may be a task.
  mutable std::mutex mutex_;
  CpuSet cpus_;
};

}  // namespace smlease::detail
