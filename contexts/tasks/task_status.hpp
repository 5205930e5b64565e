#pragma once

#include <smlease/contexts/backlog.hpp>
#include <smlease/interfaces/order/task_role.hpp>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string_view>
#include <thread>
#include <vector>

namespace smlease::detail {

/// What the scheduler or the worker that has a task says of it.
struct TaskStatus {
  NodeRef task{};
  TaskState state = TaskState::running;
  std::string_view cause{};  ///< A literal, which the worker's name follows if there is one.
  std::optional<Worker> worker{};
  Awaited awaited{};  ///< By its body.
  int thread = 0;     ///< The system's id of the one that runs its body on a core.
  /// Only if that thread was made for it, and it has all of its context's cores: who submitted it.
  std::optional<std::thread::id> team_submitter{};
};

/// Asks a polling thread for the tasks that only it may look at. Until then that costs it a load.
class StatusRequest {
 public:
  void ask() { asked_ = true; }

  /// Empty if none has come by then, as from a thread that is inside a long body.
  [[nodiscard]] std::vector<TaskStatus> await_answer(Clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    return answered_.wait_until(lock, deadline, [this] { return !asked_; }) ? answer_ : std::vector<TaskStatus>();
  }

  [[nodiscard]] bool asked() const { return asked_.load(std::memory_order_relaxed); }

  void answer(std::vector<TaskStatus> tasks) {
    const std::scoped_lock lock(mutex_);
    answer_ = std::move(tasks);
    asked_ = false;
    answered_.notify_all();
  }

 private:
  std::atomic<bool> asked_ = false;
  std::mutex mutex_;
  std::condition_variable answered_;
  std::vector<TaskStatus> answer_;
};

}  // namespace smlease::detail
