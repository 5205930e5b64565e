#pragma once

#include <smlease/common/error.hpp>
#include <smlease/common/threading/origin.hpp>
#include <smlease/common/threading/waiting.hpp>
#include <smlease/interfaces/order/task_role.hpp>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// Thrown by a wait that could never end, since what it waits for has to wait for the caller.
class Deadlock : public UsageError {
 public:
  using UsageError::UsageError;
};

/// Thrown by a destructor's wait once all that is left of it is behind an acquire of the same thread.
class BehindOwnAcquire : public Deadlock {
 public:
  BehindOwnAcquire(const std::string& message, std::vector<Data*> handles)
      : Deadlock(message), handles_(std::make_shared<const std::vector<Data*>>(std::move(handles))) {}

  /// Those of the turns that are held up. No task that is held up has begun.
  [[nodiscard]] std::span<Data* const> handles() const { return *handles_; }

 private:
  std::shared_ptr<const std::vector<Data*>> handles_;
};

/// A wait for tasks. Messages name it by `action` and `subject`: "an acquire of" and "handle 'x'".
struct Wait {
  std::string_view action;
  std::string_view subject;
  Awaited awaited{};
  bool ending = false;         ///< It closes a handle or context, and throws only `Deadlock`.
  bool in_destructor = false;  ///< Then it waits for all that it can before it throws `BehindOwnAcquire`.
  bool may_refuse = true;      ///< If not, it is left to the other waits in a cycle to throw.
  std::size_t spare = 0;       ///< It ends when no more than so many of the awaited are left.
};

/// Finds out why a wait takes so long, and says when to look again. Each wait has its own copy. It may throw
/// `Deadlock`.
using Inspector = std::function<Clock::duration(const Wait&)>;

/// Makes the calling thread's timed waits count as one that has no limit, for a caller that waits in slices.
class SlicedWait {
 public:
  SlicedWait();
  SlicedWait(const SlicedWait&) = delete;
  SlicedWait& operator=(const SlicedWait&) = delete;
  ~SlicedWait();

 private:
  friend class Stalls;

  SlicedWait* outer_;
  Clock::time_point next_look_;
  Inspector inspect_;
};

/// What every wait for tasks goes through, so that one with no limit is inspected if it lasts. Thread-safe.
class Stalls {
 public:
  /// Before any wait.
  void set_inspector(Inspector inspect) { inspect_ = std::move(inspect); }

  /// Calls `wait_until` with one time after another, until it returns true or `deadline` has come.
  bool wait(const Wait& wait, Clock::time_point deadline,
            const std::function<bool(Clock::time_point)>& wait_until) const;

 private:
  Origin origin_;
  Inspector inspect_;
};

}  // namespace smlease::detail

#pragma GCC visibility pop
