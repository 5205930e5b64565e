#pragma once

#include <smlease/interfaces/access.hpp>
#include <smlease/interfaces/order/spin.hpp>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <span>
#include <utility>

namespace smlease::detail {

/// What it means for one of the runtime's own threads to wait. The application's threads have no role.
class ThreadRole {
 public:
  /// A role whose thread must never wait for tasks.
  constexpr ThreadRole() = default;
  ThreadRole(const ThreadRole&) = delete;
  ThreadRole& operator=(const ThreadRole&) = delete;
  virtual ~ThreadRole() = default;

  [[nodiscard]] virtual bool may_wait() const { return false; }
  virtual void before_waiting() {}
  virtual void after_waiting() {}

  /// Those of the task that the thread is running.
  [[nodiscard]] virtual std::span<const Access> accesses() const { return {}; }

  /// The calling thread's.
  [[nodiscard]] static ThreadRole* current();

  /// Gives the calling thread a role for a scope.
  class Scope {
   public:
    explicit Scope(ThreadRole& role);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    ThreadRole* outer_;
  };
};

[[nodiscard]] bool may_wait();

/// Throws `UsageError` unless `may_wait()`.
void require_may_wait();

/// Surrounds a wait that may depend on other tasks. Throws `UsageError` unless `may_wait()`.
class Pause {
 public:
  Pause();
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause();
};

/// Calls `action`, during which a handle's or context's last copy may go without holding up this thread.
template <class Action>
void without_waiting(Action&& action) {
  ThreadRole role;
  const ThreadRole::Scope scope(role);
  std::forward<Action>(action)();
}

/// Where threads wait for conditions that other threads make true with sequentially consistent atomics.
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
