#pragma once

#include <exception>
#include <utility>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// What it means for one of the runtime's own threads to wait. The application's threads have no role.
class ThreadRole {
 public:
  /// A role whose thread must never wait for tasks.
  constexpr ThreadRole() = default;
  ThreadRole(const ThreadRole&) = delete;
  ThreadRole& operator=(const ThreadRole&) = delete;
  virtual ~ThreadRole() = default;

  /// True only on a thread that runs tasks on cores.
  [[nodiscard]] virtual bool may_wait() const { return false; }

  /// False inside a policy or a hypervisor.
  [[nodiscard]] virtual bool may_call() const { return true; }

  /// These nest. `after_waiting` returns an error if the task has nowhere to go on.
  virtual void before_waiting() {}
  virtual std::exception_ptr after_waiting() { return nullptr; }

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
  Pause();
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

}  // namespace smlease::detail

#pragma GCC visibility pop
