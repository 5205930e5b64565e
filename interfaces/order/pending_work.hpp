#pragma once

#include <smlease/common/threading/waiting.hpp>
#include <smlease/interfaces/order/failure.hpp>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

namespace smlease::detail {

/// What the application relies on but cannot wait for one by one: callbacks, and contents on their way home. A wait on
/// the whole runtime covers them, and throws their errors and those that closed contexts have left. Thread-safe.
class PendingWork {
 public:
  void begin() { ++begun_; }
  void end() {
    ++ended_;
    quiet_.notify();
  }

  [[nodiscard]] std::uint64_t finished() const { return ended_; }
  [[nodiscard]] bool drained() const {
    const std::uint64_t ended =
        ended_;  // Both only grow. In this order, equality means that at one instant none was left.
    return ended == begun_;
  }
  [[nodiscard]] bool drain(Clock::time_point deadline) {
    return quiet_.wait_until(deadline, [this] { return drained(); });
  }

  void note(Outcome failure) {
    const std::scoped_lock lock(mutex_);
    if (!first_failure_ || first_failure_->reported) first_failure_.swap(failure);
  }

  /// Throws the first error since the last call, unless another wait has thrown it.
  void rethrow() {
    std::unique_lock lock(mutex_);
    const auto failure = std::exchange(first_failure_, nullptr);
    lock.unlock();
    if (failure && !failure->reported) failure->rethrow();
  }

 private:
  std::atomic<std::uint64_t> begun_ = 0;
  std::atomic<std::uint64_t> ended_ = 0;
  Signal quiet_;
  std::mutex mutex_;
  Outcome first_failure_;
};

}  // namespace smlease::detail
