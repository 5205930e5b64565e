#pragma once

#include <smlease/common/threading/spin.hpp>
#include <smlease/common/threading/thread_role.hpp>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// Where threads wait for conditions that other threads make true. Notifying costs a load while nobody sleeps.
///
/// The condition must be written and read with sequentially consistent atomics. A waiter counts itself as a sleeper and
/// then tests the condition; a notifier makes it true and then reads the count. So at least one sees the other.
class Signal {
 public:
  /// Polls briefly, then calls `before_sleep` and sleeps. Says whether `condition` came true before the deadline.
  bool wait_until(Clock::time_point deadline, const std::function<bool()>& condition,
                  const std::function<void()>& before_sleep = {});

  [[nodiscard]] bool has_sleepers() const { return sleepers_.load() > 0; }
  void notify();

 private:
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
};

/// Polls for something that no thread announces, such as a device's progress.
bool poll_until(Clock::time_point deadline, const std::function<bool()>& condition);

}  // namespace smlease::detail

#pragma GCC visibility pop
