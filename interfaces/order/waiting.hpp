#pragma once

#include <smlease/interfaces/access.hpp>
#include <smlease/interfaces/order/node.hpp>

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <span>
#include <utility>

namespace smlease::detail {

/// What a thread waits for: one node, or all those of a sink.
struct Awaited {
  NodeRef node{};
  const Sink* sink = nullptr;
  bool by_an_end = false;  ///< That of a handle or context, which is put off if it would never come.

  explicit operator bool() const { return node.node != nullptr || sink != nullptr; }
};

/// What it means for one of the runtime's own threads to wait. The application's threads have no role.
class ThreadRole {
 public:
  /// A role whose thread must never wait for tasks.
  constexpr ThreadRole() = default;
  ThreadRole(const ThreadRole&) = delete;
  ThreadRole& operator=(const ThreadRole&) = delete;
  virtual ~ThreadRole() = default;

  [[nodiscard]] virtual bool may_wait() const { return false; }

  /// False inside a policy or a hypervisor.
  [[nodiscard]] virtual bool may_call() const { return true; }

  /// These nest. `after_waiting` returns an error if the task has nowhere to go on.
  virtual void before_waiting(const Awaited& /*awaited*/) {}
  virtual std::exception_ptr after_waiting() { return nullptr; }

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

/// Each throws `UsageError` unless the calling thread's role allows it.
void require_may_wait();
void require_may_call();

/// Surrounds a wait that may depend on other tasks. Throws `UsageError` unless `may_wait()`.
class Pause {
 public:
  /// `awaited` is given only by a wait with no limit.
  explicit Pause(const Awaited& awaited = {});
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause();

  /// Ends the pause, and throws if the calling task has been cancelled for want of a core.
  void resume();

 private:
  ThreadRole* role_;
};

/// Calls `action`, during which a handle's or context's last copy may go without holding up this thread.
template <class Action>
void without_waiting(Action&& action) {
  ThreadRole role;
  const ThreadRole::Scope scope(role);
  std::forward<Action>(action)();
}

/// Calls one of the user's policies or hypervisors, which get an error if they call the runtime.
template <class Action>
auto passively(Action&& action) {
  struct Passive final : ThreadRole {
    [[nodiscard]] bool may_call() const override { return false; }
  } role;
  const ThreadRole::Scope scope(role);
  return std::forward<Action>(action)();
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
