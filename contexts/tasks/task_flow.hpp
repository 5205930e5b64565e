#pragma once

#include <smlease/contexts/context_options.hpp>
#include <smlease/contexts/monitoring/monitor.hpp>
#include <smlease/contexts/scheduling/scheduler.hpp>
#include <smlease/contexts/tasks/intake.hpp>
#include <smlease/interfaces/store.hpp>

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace smlease::detail {

class TaskFlow;
using Outcome = std::shared_ptr<const Failure>;  ///< Null for success.

/// The role of a thread that runs tasks on a core.
struct CoreRole : ThreadRole {
  WorkerId core{};
  const TaskFlow* running = nullptr;
};

/// The calling thread's role, if it is such.
[[nodiscard]] const CoreRole* own_core();

/// The way of one context's tasks: submitted, linked to their predecessors, routed to the scheduler when they are
/// ready, and finished by a worker. Thread-safe.
class TaskFlow final : public Sink, public std::enable_shared_from_this<TaskFlow> {
 public:
  TaskFlow(const ContextOptions& options, Store& store, std::shared_ptr<TaskArena> arena, std::size_t cores,
           const Observers& observers);
  TaskFlow(const TaskFlow&) = delete;
  TaskFlow& operator=(const TaskFlow&) = delete;
  ~TaskFlow() override;

  [[nodiscard]] static TaskFlow& of(const TaskRecord& task) { return static_cast<TaskFlow&>(task.sink()); }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Scheduler& scheduler() { return scheduler_; }
  [[nodiscard]] Monitor& monitor() { return monitor_; }
  [[nodiscard]] std::vector<Worker> workers() const { return scheduler_.workers(); }

  // For the context's users.

  [[nodiscard]] Task submit(const Submission& submission);

  /// Waits until no task is left, without regard to errors.
  [[nodiscard]] bool drain(Clock::time_point deadline);
  [[nodiscard]] bool drained() const { return unfinished() == 0; }

  /// Throws the first error since the last call, if there was one.
  void rethrow();

  void cancel(const Task& task);
  void cancel_all();

  /// Drains, cancelling the tasks that no worker is left to run, and then refuses new ones.
  void close();

  [[nodiscard]] std::uint64_t submitted() const;
  [[nodiscard]] std::uint64_t finished() const;

  // For the engine.

  /// Edits the list of workers and places the waiting tasks again.
  void reseat(const Scheduler::Edit& edit);

  // For workers.

  [[nodiscard]] TaskArena& arena() { return *arena_; }
  [[nodiscard]] bool closing() const { return closing_.load(); }

  /// Whether the task is to be cancelled rather than parked.
  [[nodiscard]] bool gives_up_on(const Node& task) const { return closing() || task.has(Node::deserted); }

  /// Hands a ready task to the scheduler, or back to it.
  void route(TaskRecord& task);

  /// Throws unless the task may start: it has not been cancelled, and what it follows has succeeded.
  void check(const TaskRecord& task) const {
    if (task.extras || is_cancelled(task)) check_closely(task);
  }

  /// The outcome for the exception that is being handled. It makes the task's outputs invalid.
  [[nodiscard]] static Outcome fail(const TaskRecord& task);

  /// Ends a task and releases its successors. The record goes to `spent`.
  void finish(TaskRecord& task, Outcome outcome, TaskBatch& spent);

  /// The same on a core. With `keep_one` it may return a successor, which that core must run next.
  [[nodiscard]] TaskRecord* finish_on(WorkerId core, TaskRecord& task, Outcome outcome, TaskBatch& spent,
                                      bool keep_one);

  /// Wakes those who wait for the context if it has drained. Workers call it when they run out of its tasks.
  void announce() {
    if (quiet_.has_sleepers() && drained()) quiet_.notify();
  }

 private:
  struct alignas(kCacheLine) Counter {
    std::atomic<std::uint64_t> value = 0;
  };

  void ready(Node& node) override;
  [[nodiscard]] TaskRecord& make_record(Intake& intake, const Submission& submission);
  [[nodiscard]] bool is_best_left_loose(const TaskRecord& task, std::span<const NodeRef> predecessors,
                                        std::size_t shard);
  void validate(const Submission& submission) const;
  void validate_closely(const Submission& submission) const;
  void hold_back() const;
  template <class Push>
  void route(TaskRecord& task, Push push);
  template <class Released>
  void conclude(TaskRecord& task, Outcome outcome, TaskBatch& spent, Released released);
  void report(TaskRecord& task, Outcome outcome);
  void note(Outcome failure);
  void discard(TaskRecord& task);
  void check_closely(const TaskRecord& task) const;
  [[nodiscard]] std::uint64_t unfinished() const;
  [[nodiscard]] bool is_cancelled(const TaskRecord& task) const {
    return task.has(Node::cancelled) || task.cancellations != cancellations_.load();
  }

  const std::string name_;
  const std::optional<std::size_t> window_;
  Store& store_;
  const std::shared_ptr<TaskArena> arena_;
  std::atomic<std::uint32_t> cancellations_ = 0;
  std::atomic<bool> closing_ = false;
  bool closed_ = false;            // Changed with every intake locked.
  std::vector<Counter> finished_;  // By core, and the last for all other threads.
  Scheduler scheduler_;
  Monitor monitor_;
  std::array<Intake, kShards> intakes_;
  Signal quiet_;
  std::mutex mutex_;
  Outcome first_failure_;
  std::size_t stranded_ = 0;  // Tasks cancelled by `close`.
};

}  // namespace smlease::detail
