#pragma once

#include <smlease/common/error.hpp>
#include <smlease/common/threading/origin.hpp>
#include <smlease/common/threading/waiting.hpp>
#include <smlease/interfaces/order/task_role.hpp>

#include <cstddef>
#include <functional>
#include <string_view>
#include <thread>
#include <utility>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// Thrown by a wait that could never end, since what it waits for has to wait for the caller.
class Deadlock : public UsageError {
 public:
  using UsageError::UsageError;
};

/// A wait for tasks. Messages name it by `action` and `subject`: "an acquire of" and "handle 'x'".
struct Wait {
  std::string_view action;
  std::string_view subject;
  Awaited awaited{};
  bool ending = false;                                  ///< It may be a destructor's, so it throws only `Deadlock`.
  bool may_refuse = true;                               ///< If not, it is left to the other waits in a cycle to throw.
  std::size_t spare = 0;                                ///< It ends when no more than so many of the awaited are left.
  std::thread::id thread = std::this_thread::get_id();  ///< It throws rather than wait for this thread's acquires.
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
