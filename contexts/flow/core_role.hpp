#pragma once

#include <smlease/contexts/tasks/task_record.hpp>
#include <smlease/contexts/tasks/task_status.hpp>

#include <atomic>
#include <exception>
#include <functional>
#include <optional>

namespace smlease::detail {

class TaskFlow;

/// What a core's thread shows to others of the task that it has.
class Activity {
 public:
  void begin(TaskRecord& task) { task_.store(&task, std::memory_order_release); }
  void end() { task_.store(nullptr, std::memory_order_release); }
  [[nodiscard]] TaskRecord* task() const { return task_.load(std::memory_order_acquire); }

  /// Until the next call, the task is not running but in that state. Empty says that it runs again.
  void note(const std::optional<TaskStatus>& hindrance);

  /// For any thread.
  [[nodiscard]] std::optional<TaskStatus> locate(const Worker& core) const;

 private:
  std::atomic<TaskRecord*> task_ = nullptr;
  mutable SpinLock lock_;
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

  const WorkerId core;
  TaskFlow* running = nullptr;

 protected:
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

/// The calling thread's role, if it is such.
[[nodiscard]] inline const CoreRole* own_core() { return dynamic_cast<const CoreRole*>(ThreadRole::current()); }

}  // namespace smlease::detail
