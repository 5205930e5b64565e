#pragma once

#include <smlease/contexts/context_options.hpp>
#include <smlease/contexts/flow/core_role.hpp>
#include <smlease/contexts/flow/submitter.hpp>
#include <smlease/contexts/monitoring/monitor.hpp>
#include <smlease/contexts/policies/task_owner.hpp>
#include <smlease/contexts/scheduling/scheduler.hpp>
#include <smlease/interfaces/store/store.hpp>

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace smlease::detail {

/// If its own thread's acquire is in the way, a caller is told so, and a destructor cancels the tasks behind it.
enum class Closer : bool { destructor, caller };

/// The way of one context's tasks: submitted, linked to their predecessors, routed to the scheduler when they are
/// ready, and finished by a worker. Thread-safe.
class TaskFlow final : public TaskOwner, public std::enable_shared_from_this<TaskFlow> {
 public:
  TaskFlow(const ContextOptions& options, Store& store, std::shared_ptr<TaskArena> arena, std::size_t cores,
           const Observers& observers);
  TaskFlow(const TaskFlow&) = delete;
  TaskFlow& operator=(const TaskFlow&) = delete;

  [[nodiscard]] static TaskFlow& of(const TaskRecord& task) { return static_cast<TaskFlow&>(task.sink()); }
  [[nodiscard]] const std::string& name() const { return name_; }
  /// For messages.
  [[nodiscard]] const std::string& title() const { return title_; }
  [[nodiscard]] Store& store() const { return store_; }
  [[nodiscard]] Scheduler& scheduler() { return scheduler_; }
  [[nodiscard]] Submitter& submitter() { return submitter_; }
  [[nodiscard]] Monitor& monitor() { return monitor_; }
  [[nodiscard]] std::vector<Worker> workers() const { return scheduler_.workers(); }
  /// Empty if it has none of those kinds, or several.
  [[nodiscard]] std::optional<Worker> only_worker_for(Kinds kinds) const {
    std::vector<Worker> able = workers();
    std::erase_if(able, [kinds](const Worker& worker) { return (kinds & bit(worker.kind)) == 0; });
    return able.size() == 1 ? std::optional(able.front()) : std::nullopt;
  }

  // For the context's users.

  [[nodiscard]] Task submit(const Submission& submission) { return submitter_.submit(submission); }

  [[nodiscard]] bool await_room(Clock::time_point deadline) const { return submitter_.await_room(deadline); }

  /// Waits until no task is left, without regard to errors.
  [[nodiscard]] bool drain(Clock::time_point deadline);
  [[nodiscard]] bool drained() const { return unfinished() == 0; }

  /// Throws the first error since the last call, if there was one.
  void rethrow();

  [[nodiscard]] static NodeRef ref_of(const Task& task) { return task.ref_; }

  /// For a task that uses its caller's stack: it is left to the other waits in a cycle to throw.
  static void await_without_refusing(const Task& task) { task.await(kNever, false); }

  void cancel(const Task& task);
  void cancel_all();

  /// Drains, cancelling the tasks that no worker is left to run, and then refuses new ones. Any number of
  /// threads may be at it. If it throws, the context stays open.
  void close(Closer closer);

  [[nodiscard]] std::uint64_t submitted() const { return submitter_.submitted(); }
  [[nodiscard]] std::uint64_t finished() const;
  [[nodiscard]] std::uint64_t unfinished() const;

  // For the engine.

  /// Edits the list of workers and places the waiting tasks again.
  void reschedule(const Scheduler::Edit& edit);

  /// Decides again which of the waiting tasks are to be cancelled.
  void review() {
    reschedule([](auto&) {});
  }

  /// While there is a `cause`, tasks that would be parked for want of that kind of worker fail with it instead.
  void lose(DeviceKind kind, std::exception_ptr cause);

  /// Throws that cause, if there is one.
  void require_not_lost(Kinds kinds) const;

  // For workers.

  [[nodiscard]] TaskArena& arena() { return *arena_; }
  [[nodiscard]] bool closing() const { return closers_.load() > 0; }

  /// Whether the task is to be cancelled rather than parked.
  [[nodiscard]] bool gives_up_on(const Node& task) const {
    return (lost_kinds_.load() & static_cast<const TaskRecord&>(task).kinds) != 0 || task.has(Node::cancel_if_parked);
  }
  [[nodiscard]] Cancellations cancellations() const { return cancellations_.load(); }
  [[nodiscard]] bool is_cancelled(const TaskRecord& task) const {
    return task.has(Node::cancelled) || task.cancellations != cancellations();
  }

  /// Hands a ready task to the scheduler, or back to it.
  void route(TaskRecord& task) {
    route(task, [&] { scheduler_.push(task); });
  }

  /// The same, by way of that core's own deque if any core will do.
  void route(TaskRecord& task, WorkerId core, Scheduler::End end) {
    route(task, [&] { scheduler_.push(task, core, end); });
  }

  /// Throws unless the task may start: it has not been cancelled, and what it follows has succeeded.
  void check(const TaskRecord& task) const {
    if (task.extras || is_cancelled(task)) check_slow(task);
  }

  /// The outcome for the exception that is being handled. It makes the task's outputs invalid.
  [[nodiscard]] static Outcome fail(const TaskRecord& task);

  /// Ends a task and releases its successors. The record goes to `spent`.
  void finish(TaskRecord& task, Outcome outcome, TaskBatch& spent);

  /// The same on a core. With `keep_one` it may return a successor, which that core must run next.
  [[nodiscard]] TaskRecord* finish_on(WorkerId core, TaskRecord& task, Outcome&& outcome, TaskBatch& spent,
                                      bool keep_one);

  /// The same for a task that has run inside another of this context, which goes on.
  void finish_nested(const CoreRole& role, TaskRecord& task, Outcome&& outcome, TaskBatch& spent);

  /// Wakes those who wait for the context if it has drained. Workers call it when they run out of its tasks.
  void announce() {
    if (quiet_.has_sleepers() && drained()) quiet_.notify();
  }

 private:
  struct alignas(kCacheLine) Tally {
    std::atomic<std::uint64_t> value = 0;
    // Only the thread in charge of the core adds to this. It needs no fence, since it never counts the last task: that
    // thread raises `value` for the outer task afterwards.
    std::atomic<std::uint64_t> nested = 0;
  };

  void ready(Node& node) override;
  std::optional<double> expected_seconds(const TaskRecord& task, const Worker& worker) override {
    return monitor_.expect(task, worker);
  }
  void set_short_on_cores(const TaskRecord& task, bool is_short) override {
    scheduler_.shortcuts().set(task, is_short);
  }
  [[nodiscard]] bool has_core_at_hand() const override { return scheduler_.has_core_at_hand(); }

  // A push takes no lock that `reschedule` holds. That raises the count of edits before it empties the deques, so it
  // either finds the task, or the second load below sees the new count.
  template <class Push>
  [[gnu::always_inline]] void route(TaskRecord& task, Push push) {
    const Scheduler::Edits edits = scheduler_.edits();
    if (is_cancelled(task) || (gives_up_on(task) && !scheduler_.has_worker_for(task))) return discard(task);
    push();
    if (scheduler_.edits() != edits) reschedule({});
  }
  template <class Released>
  void complete(TaskRecord& task, Outcome&& outcome, TaskBatch& spent, Released released);
  void report(TaskRecord& task, Outcome&& outcome);
  void note(Outcome failure);
  void discard(TaskRecord& task);
  void check_slow(const TaskRecord& task) const;
  [[nodiscard]] bool drain(const Wait& wait, Clock::time_point deadline);
  void count_closers(int change);
  void update_lost_kinds();
  void report_leftovers() const;

  const std::string name_;
  const std::string title_;
  Store& store_;
  const std::shared_ptr<TaskArena> arena_;
  std::atomic<Cancellations> cancellations_{};
  std::atomic<Kinds> lost_kinds_ = 0;  // No worker of these kinds is going to come.
  std::atomic<int> closers_ = 0;
  std::atomic<bool> review_due_ = false;
  std::vector<Tally> finished_;  // By core, and the last for all other threads.
  Scheduler scheduler_;
  Monitor monitor_;
  Submitter submitter_;
  Signal quiet_;
  mutable std::mutex mutex_;
  std::array<std::exception_ptr, kDeviceKinds> losses_;
  Outcome first_failure_;
  std::size_t stranded_ = 0;  // Tasks cancelled by `close`.
};

}  // namespace smlease::detail
