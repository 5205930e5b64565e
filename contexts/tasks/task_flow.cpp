#include <smlease/contexts/tasks/task_flow.hpp>

#include <smlease/common/error.hpp>
#include <smlease/interfaces/handle.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <utility>

namespace smlease::detail {
namespace {

using namespace std::chrono_literals;

// Without a window, a submitter looks how far ahead it is once in so many tasks.
constexpr std::uint64_t kCheckPeriod = 1024;

}  // namespace

const CoreRole* own_core() { return dynamic_cast<const CoreRole*>(ThreadRole::current()); }

TaskFlow::TaskFlow(const ContextOptions& options, Store& store, std::shared_ptr<TaskArena> arena, std::size_t cores,
                   const Observers& observers)
    : name_(options.name),
      window_(options.window),
      store_(store),
      arena_(std::move(arena)),
      finished_(cores + 1),
      scheduler_(resolve(options.policy,
                         [this](const std::exception_ptr& error) {
                           note(std::make_shared<Failure>("scheduling policy", error));
                         }),
                 cores),
      monitor_(observers, name_) {
  if (window_ == 0U) throw UsageError("a window must hold at least one task");
}

TaskFlow::~TaskFlow() {
  for (Intake& intake : intakes_) arena_->records().flush(intake.records);
}

// Submission

Task TaskFlow::submit(const Submission& submission) {
  validate(submission);
  const std::size_t shard = own_shard();
  Intake& intake = intakes_[shard];
  const bool from_outside = ThreadRole::current() == nullptr;
  const std::uint64_t count = intake.submitted.load(std::memory_order_relaxed);
  if (from_outside && (window_ || count % kCheckPeriod == kCheckPeriod - 1)) hold_back();

  std::unique_lock lock(intake.lock);
  TaskRecord& task = make_record(intake, submission);
  Task result(intake.arena, task.ref());
  intake.issue_receipt(result.ref_);
  intake.submitted.store(intake.submitted.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  const std::span<const NodeRef> after = task.extras ? task.extras->after : std::span<const NodeRef>();
  const bool monitored = monitor_.active();
  if (monitored) monitor_.submitting(task);
  intake.linker.enter(task, task.accesses(), after);
  const std::span<const NodeRef> predecessors = intake.linker.predecessors();
  if (monitored) monitor_.submitted(result.ref_, *submission.codelet, predecessors);

  const std::uint32_t edits = scheduler_.edits();
  const bool loose = from_outside && !monitored && is_best_left_loose(task, predecessors, shard);
  intake.last = result.ref_;
  intake.wide = loose || submission.accesses.size() > 1;
  if (loose) task.keep_loose(predecessors, *this);
  const bool at_once = !loose && task.follow(predecessors, *this);
  lock.unlock();

  if (loose) {
    scheduler_.push_to_inbox(task, shard);
    if (scheduler_.edits() != edits) reseat({});  // As in `route`.
  }
  if (!at_once) return result;
  // What a task submits runs next on its core, depth first, which keeps recursion's width small.
  if (const CoreRole* role = from_outside ? nullptr : own_core(); role != nullptr && role->running == this) {
    route(task, [&] { scheduler_.push(task, role->core, Scheduler::End::front); });
  } else {
    route(task);
  }
  return result;
}

// An edge from a task that a core has touched costs a cache miss. The cores can take those side by side.
inline bool TaskFlow::is_best_left_loose(const TaskRecord& task, std::span<const NodeRef> predecessors,
                                         std::size_t shard) {
  if (predecessors.empty() || predecessors.size() > TaskRecord::kMostLooseEdges) return false;
  const bool in_a_chain = predecessors.size() == 1 && predecessors.front() == intakes_[shard].last;
  return !in_a_chain && scheduler_.is_plain(task) && scheduler_.takes_loose_task(shard);
}

inline void TaskFlow::validate(const Submission& submission) const {
  const auto is_simple = [this](const Access& access) {
    return access.data != nullptr && &access.data->store() == &store_ && is_plain(access.mode) &&
           access.data->is_simple();
  };
  if (submission.options != nullptr || !std::ranges::all_of(submission.accesses, is_simple))
    validate_closely(submission);
}

void TaskFlow::validate_closely(const Submission& submission) const {
  bool simple = true;
  for (const Access& access : submission.accesses) {
    const Data& data = require(access.data);
    if (&data.store() != &store_) throw UsageError(fmt::format("{} belongs to another runtime", data.name()));
    simple &= is_plain(access.mode) && data.is_simple();
  }
  if (!simple) Planner::check(submission.accesses);
  if (submission.options == nullptr) return;
  for (const Task& earlier : submission.options->after) {
    if (earlier.arena_ && earlier.arena_.get() != arena_.get())
      throw UsageError("cannot follow another runtime's task");
  }
  if (const auto id = submission.options->worker) {
    const auto fits = [&](const Worker& w) { return w.id == *id && (submission.codelet->kinds & bit(w.kind)) != 0; };
    if (std::ranges::none_of(scheduler_.workers(), fits)) {
      throw UsageError(fmt::format("context '{}' has no worker {} that can run codelet '{}'", name_,
                                   static_cast<int>(*id), submission.codelet->name));
    }
  }
}

// Bounds the memory that tasks take. The runtime's own threads are let through: others may be waiting for them.
void TaskFlow::hold_back() const {
  constexpr std::uint64_t kFarAhead = 1U << 16U;
  if (window_) {
    poll_until(kNever, [this] { return unfinished() < *window_; });
    return;
  }
  while (unfinished() > kFarAhead && scheduler_.has_workers()) {
    const std::uint64_t before = finished();
    const auto deadline = Clock::now() + 10ms;
    do {
      std::this_thread::sleep_for(100us);
    } while (finished() == before && Clock::now() < deadline);
    if (finished() == before) return;
  }
}

inline TaskRecord& TaskFlow::make_record(Intake& intake, const Submission& submission) {
  if (closed_) throw UsageError(fmt::format("context '{}' is closed", name_));
  intake.reserve_receipt(*arena_);
  TaskRecord& task = arena_->records().take(intake.records, [&intake](const TaskRecord& later) {
    later.prefetch();
    if (intake.wide) later.prefetch_rest();
  });
  task.codelet = submission.codelet.get();
  task.kinds = task.codelet->kinds;
  task.cancellations = cancellations_.load();
  task.priority = 0;
  try {
    intake.retain(submission.codelet, task);
    if (const TaskOptions* options = submission.options) {
      task.priority = options->priority;
      if (options->worker) task.need_extras().worker = options->worker;
      if (options->whole_lease) task.need_extras().whole_lease = true;
      if (options->on_done) task.need_extras().on_done = options->on_done;
      for (const Task& earlier : options->after) task.need_extras().after.push_back(earlier.ref_);
      if (!options->after.empty()) task.extras->followed = options->after;
    }
    task.store(submission);
  } catch (...) {
    task.extras.reset();
    arena_->records().give(intake.records, task);
    throw;
  }
  return task;
}

// Routing

// Called by threads that have no hold on the context, which may close as soon as the task has run.
void TaskFlow::ready(Node& node) { shared_from_this()->route(static_cast<TaskRecord&>(node)); }

void TaskFlow::route(TaskRecord& task) {
  route(task, [&] { scheduler_.push(task); });
}

template <class Push>
void TaskFlow::route(TaskRecord& task, Push push) {
  const std::uint32_t edits = scheduler_.edits();
  if (is_cancelled(task) || (gives_up_on(task) && !scheduler_.has_worker_for(task))) return discard(task);
  push();
  // A reseat that began meanwhile may have missed the task, and the decisions above may be out of date.
  if (scheduler_.edits() != edits) reseat({});
}

void TaskFlow::reseat(const Scheduler::Edit& edit) {
  for (TaskRecord* const task : scheduler_.restart(edit)) route(*task);
}

// As an errand, so that a long chain of cancelled tasks does not become a deep recursion.
void TaskFlow::discard(TaskRecord& task) {
  store_.errands().post([self = shared_from_this(), &task] {
    Outcome outcome;
    try {
      self->check(task);
      if (!self->closing())
        throw Error(fmt::format("it was cancelled: context '{}' had nothing to run it on", self->name_));
      const std::scoped_lock lock(self->mutex_);
      ++self->stranded_;
      throw Error(fmt::format("it was cancelled: context '{}' closed with nothing to run it on", self->name_));
    } catch (...) {
      outcome = fail(task);
    }
    TaskBatch spent;
    self->finish(task, std::move(outcome), spent);
    self->arena_->records().flush(spent);
    self->announce();
  });
}

void TaskFlow::cancel(const Task& task) {
  if (task.done()) return;
  Node::raise(task.ref_, Node::cancelled);
  reseat([](auto&) {});
}

void TaskFlow::cancel_all() {
  ++cancellations_;
  reseat([](auto&) {});
}

// Completion

void TaskFlow::check_closely(const TaskRecord& task) const {
  if (is_cancelled(task)) throw Error("it was cancelled");
  if (!task.extras) return;
  for (const NodeRef& earlier : task.extras->after) {
    if (auto failure = arena_->failure_of(earlier)) throw Spoiled{std::move(failure)};
  }
}

Outcome TaskFlow::fail(const TaskRecord& task) {
  Outcome outcome;
  try {
    throw;
  } catch (const Spoiled& spoiled) {
    outcome = std::make_shared<Failure>(task.codelet->name, spoiled.failure);
  } catch (...) {
    outcome = std::make_shared<Failure>(task.codelet->name, std::current_exception());
  }
  for (const Access& access : task.accesses()) {
    if (writes(access.mode)) access.data->spoil(outcome);
  }
  return outcome;
}

void TaskFlow::report(TaskRecord& task, Outcome outcome) {
  if (task.extras) monitor_.finished(task);
  if (task.extras && task.extras->on_done) {
    try {
      without_waiting([&] { task.extras->on_done(outcome ? outcome->error : nullptr); });
    } catch (...) {
      if (!outcome) outcome = std::make_shared<Failure>(task.codelet->name, std::current_exception());
    }
  }
  if (!outcome) return;
  arena_->note(task.ref(), outcome);
  note(std::move(outcome));
}

void TaskFlow::note(Outcome failure) {
  const std::scoped_lock lock(mutex_);
  if (!first_failure_) first_failure_ = std::move(failure);
}

template <class Released>
void TaskFlow::conclude(TaskRecord& task, Outcome outcome, TaskBatch& spent, Released released) {
  task.release();
  if (outcome || task.extras) report(task, std::move(outcome));
  task.clear();
  const bool watched = task.finish([&](Node& next) {
    if (&next.sink() == this) {
      released(static_cast<TaskRecord&>(next));
    } else {
      next.sink().ready(next);
    }
  });
  if (watched) arena_->finishes().notify();
  arena_->records().give(spent, task);
}

void TaskFlow::finish(TaskRecord& task, Outcome outcome, TaskBatch& spent) {
  conclude(task, std::move(outcome), spent, [this](TaskRecord& next) { route(next); });
  ++finished_.back().value;
}

TaskRecord* TaskFlow::finish_on(WorkerId core, TaskRecord& task, Outcome outcome, TaskBatch& spent, bool keep_one) {
  TaskRecord* kept = nullptr;
  conclude(task, std::move(outcome), spent, [&](TaskRecord& next) {
    if (keep_one && kept == nullptr && scheduler_.is_plain(next) && !scheduler_.has_urgent()) {
      kept = &next;
    } else {
      route(next, [&] { scheduler_.push(next, core, Scheduler::End::back); });
    }
  });
  ++finished_[static_cast<std::size_t>(core)].value;
  return kept;
}

// Waiting

std::uint64_t TaskFlow::submitted() const {
  std::uint64_t sum = 0;
  for (const Intake& intake : intakes_) sum += intake.submitted.load();
  return sum;
}

std::uint64_t TaskFlow::finished() const {
  std::uint64_t sum = 0;
  for (const Counter& counter : finished_) sum += counter.value.load();
  return sum;
}

std::uint64_t TaskFlow::unfinished() const {
  const std::uint64_t done = finished();  // First, or a task could be counted as finished and not as submitted.
  return submitted() - done;
}

bool TaskFlow::drain(Clock::time_point deadline) {
  if (const CoreRole* role = own_core(); role != nullptr && role->running == this) {
    throw UsageError(fmt::format("a task cannot wait for its own context, '{}'", name_));
  }
  scheduler_.hurry();
  return quiet_.wait_until(deadline, [this] { return drained(); });
}

void TaskFlow::rethrow() {
  std::unique_lock lock(mutex_);
  const Outcome failure = std::exchange(first_failure_, nullptr);
  lock.unlock();
  if (failure) failure->rethrow();
}

void TaskFlow::close() {
  closing_ = true;
  reseat([](auto&) {});
  const auto is_own = [this](const Node& node) { return &node.sink() == this; };
  while (!closed_) {
    store_.stalls().wait(fmt::format("context '{}'", name_), is_own, [this](auto deadline) { return drain(deadline); });
    for (Intake& intake : intakes_) intake.lock.lock();
    closed_ = drained();
    for (Intake& intake : intakes_) intake.lock.unlock();
  }
  const std::scoped_lock lock(mutex_);
  if (stranded_ > 0) {
    fmt::print(stderr, "smlease: context '{}' closed with nothing to run {} of its tasks on; they were cancelled\n",
               name_, stranded_);
  } else if (first_failure_ && !first_failure_->reported) {
    fmt::print(stderr, "smlease: context '{}' closed with an error that nobody waited for: {}\n", name_,
               describe(first_failure_->error));
  }
}

}  // namespace smlease::detail
