#pragma once

#include <smlease/common/threading/waiting.hpp>
#include <smlease/contexts/cores/helper_affinity.hpp>
#include <smlease/drivers/cpu/floating_point.hpp>
#include <smlease/drivers/cpu/openblas.hpp>
#include <smlease/drivers/cpu/parallel_libraries.hpp>

#include <csignal>
#include <optional>

namespace smlease::detail {

/// What every task finds on its thread. By default, what the constructing thread has.
struct ThreadDefaults {
  FloatingPointModes floating_point;
  sigset_t blocked_signals = own_blocked_signals();

  [[nodiscard]] static sigset_t own_blocked_signals();
};

/// Keeps the calling thread, and the parallel libraries that its tasks call, on some cores, and undoes what one task
/// leaves behind for the next.
///
/// Floating-point modes are cheap to check, and are restored after every task. The rest takes system calls. It is
/// restored before each task of another context than the last, after each pause, and otherwise every 200 µs or so.
class ThreadState {
 public:
  ThreadState(const Pin& pin, const ThreadDefaults& defaults) : pin_(pin), defaults_(defaults) {}

  /// Moves the thread to `cpus`, and gives OpenMP one thread for each. Costs little if it is there already.
  void confine(const CpuSet& cpus) noexcept;

  /// Something else has moved the thread, which is to run only serial code until the next `confine`.
  void release() noexcept;

  /// Throws if the thread cannot be held to its cores: its tasks fail, rather than run outside their lease.
  void before_task(const void* context) {
    if (--tasks_until_check_ <= 0 || context != context_) [[unlikely]]
      check(context);
  }
  void after_task() const { defaults_.floating_point.restore(); }

  /// The thread has no task for now, so the rest of the program may have OpenBLAS's threads back.
  void pause() noexcept;

  /// As of the latest `confine` or `before_task`.
  [[nodiscard]] const ParallelLibraries& libraries() const { return *libraries_; }

 private:
  void check(const void* context);
  void restore();
  void adopt(const ParallelLibraries& libraries);
  void pin();
  void end_openmp_threads() const;

  const Pin& pin_;
  const ThreadDefaults& defaults_;
  int tasks_until_check_ = 0;
  const void* context_ = nullptr;
  Clock::time_point checked_;
  Clock::time_point restore_due_;
  CpuSet cpus_;
  CpuSet affinity_;  // What Linux made of `cpus_`. Empty until the thread has been pinned.
  bool has_all_cores_ = false;
  const ParallelLibraries* libraries_ = nullptr;
  std::optional<SerialOpenBlas> serial_blas_;
};

}  // namespace smlease::detail
