#pragma once

#include <smlease/common/threading/spin.hpp>

#include <atomic>
#include <condition_variable>
#include <mutex>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// Wakes one worker's thread. Ringing costs a load while the thread is awake.
///
/// The sleeper sets `asleep_` and then looks for work; a ringer publishes work and then reads `asleep_`. If both use
/// sequentially consistent operations, at least one sees the other.
class Doorbell {
 public:
  /// Sleeps until rung or `deadline`, unless `has_work`, which is asked once no ring can be missed any more.
  template <class HasWork>
  void sleep(HasWork has_work, Clock::time_point deadline = kNever) {
    asleep_ = true;
    if (!has_work()) {
      std::unique_lock lock(mutex_);
      rung_.wait_until(lock, deadline, [this] { return !asleep_; });
    }
    asleep_ = false;
  }

  /// Says whether this call woke the thread.
  bool ring() {
    if (!asleep_ || !asleep_.exchange(false)) return false;
    mutex_.lock();  // The sleeper is now either before its test or inside its wait.
    mutex_.unlock();
    rung_.notify_one();
    return true;
  }

 private:
  std::atomic<bool> asleep_ = false;
  std::mutex mutex_;
  std::condition_variable rung_;
};

}  // namespace smlease::detail

#pragma GCC visibility pop
