#pragma once

#include <smlease/contexts/tasks/task_arena.hpp>
#include <smlease/contexts/tasks/task_record.hpp>
#include <smlease/contexts/tasks/task_status.hpp>

#include <array>
#include <atomic>
#include <exception>
#include <functional>
#include <optional>
#include <vector>

namespace smlease::detail {

class TaskFlow;

/// What a core's thread shows to others of the tasks that it has: a stack, in which each waits for the one above.
///
/// The thread changes the stack without a lock, and calls `end` before it finishes a task. So while another thread
/// keeps a task from finishing and finds it in the stack, those below it stay as they are.
class Activity {
 public:
  [[nodiscard]] bool has_room() const { return depth() < stack_.size(); }
  void begin(TaskRecord& task) {
    const std::size_t level = depth();
    stack_[level].store(&task, std::memory_order_release);
    depth_.store(level + 1, std::memory_order_release);
  }
  void end() { depth_.store(depth() - 1, std::memory_order_release); }

  /// The one on top, or null. For the thread that runs the bodies.
  [[nodiscard]] TaskRecord* task() const { return depth() > 0 ? at(depth() - 1) : nullptr; }

  /// From now on the calling thread runs the bodies. See `TaskStatus` for the argument.
  void enter_thread(std::optional<std::thread::id> team_submitter = {});

  /// Until the next call, the task is not running but in that state. Empty says that it runs again.
  void note(const std::optional<TaskStatus>& hindrance);

  /// For any thread.
  void locate(const Worker& core, std::vector<TaskStatus>& tasks) const;

 private:
  static constexpr std::size_t kDeepest = 512;

  [[nodiscard]] std::size_t depth() const { return depth_.load(std::memory_order_acquire); }
  [[nodiscard]] TaskRecord* at(std::size_t level) const { return stack_[level].load(std::memory_order_acquire); }
  [[nodiscard]] std::vector<NodeRef> read_stack() const;

  std::atomic<std::size_t> depth_ = 0;
  std::array<std::atomic<TaskRecord*>, kDeepest> stack_{};
  mutable SpinLock lock_;  // For the rest.
  int thread_ = 0;
  std::optional<std::thread::id> team_submitter_;
  std::optional<TaskStatus> hindrance_;
};

/// The role of a thread that runs tasks on cores. It lets go of them while its task waits, and afterwards goes on only
/// with cores that the task's context has by then.
class CoreRole : public TaskRole {
 public:
  CoreRole(WorkerId id, Activity& activity) : core(id), activity_(activity) {}

  [[nodiscard]] std::span<const Access> accesses() const final;
  void before_waiting() final;
  void waits_for(const Awaited& awaited) final;
  std::exception_ptr after_waiting() final;

  [[nodiscard]] TaskRecord* task() const { return activity_.task(); }

  /// Before a wait with no limit: runs that task on this thread if it has not begun and is close at hand. That saves
  /// handing the core to another thread, and cannot hold up anything that the wait would not.
  virtual void try_to_run(const NodeRef& /*awaited*/) {}

  const WorkerId core;
  TaskFlow* running = nullptr;

  /// It is the one thread that takes tasks for `core`, and so may use what is kept for that without a lock. The charge
  /// passes from thread to thread under the core's mutex.
  bool in_charge = false;
  TaskBatch* spare_records = nullptr;  ///< The core's, for the thread in charge.

 protected:
  [[nodiscard]] bool is_paused() const { return waits_ > 0; }

  /// Waits until `take_cores` succeeds. Returns an error instead if the task is cancelled while there are none.
  [[nodiscard]] std::exception_ptr await_cores();

 private:
  virtual void let_go() = 0;

  /// False if the context has none that the task could use just now.
  [[nodiscard]] virtual bool take_cores() = 0;

  /// For a task that only has its unwinding left to do.
  virtual void leave_leases() = 0;

  Activity& activity_;
  int waits_ = 0;
};

/// The calling thread's role, if it is such. No other class derives from `TaskRole`.
[[nodiscard]] inline CoreRole* own_core() { return static_cast<CoreRole*>(TaskRole::current()); }

}  // namespace smlease::detail
