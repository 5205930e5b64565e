#include <smlease/contexts/flow/task_flow.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <cstdio>
#include <utility>

namespace smlease::detail {

TaskFlow::TaskFlow(const ContextOptions& options, Store& store, std::shared_ptr<TaskArena> arena, std::size_t cores,
                   const Observers& observers)
    : name_(options.name),
      title_(fmt::format("context '{}'", name_)),
      store_(store),
      arena_(std::move(arena)),
      finished_(cores + 1),
      scheduler_(resolve(options.policy,
                         [this](const std::exception_ptr& error) {
                           note(std::make_shared<Failure>("scheduling policy", error));
                         }),
                 cores),
      monitor_(observers, name_),
      submitter_(*this, options.window, cores) {}

// Routing

// The caller owns no reference to the context, which may close as soon as the task has run.
void TaskFlow::ready(Node& node) { shared_from_this()->route(static_cast<TaskRecord&>(node)); }

void TaskFlow::reschedule(const Scheduler::Edit& edit) {
  for (TaskRecord* const task : scheduler_.restart(edit)) route(*task);
}

// On the background thread, so that a long chain of cancelled tasks does not become a deep recursion.
void TaskFlow::discard(TaskRecord& task) {
  store_.background().post([self = shared_from_this(), &task] {
    Outcome outcome;
    try {
      self->check(task);
      self->require_not_lost(task.kinds);
      if (!self->closing())
        throw Error(fmt::format("it was cancelled: context '{}' had nothing to run it on", self->name_));
      const std::scoped_lock lock(self->mutex_);
      if (!task.codelet->optional) ++self->stranded_;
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

// Completion

void TaskFlow::check_slow(const TaskRecord& task) const {
  if (is_cancelled(task)) throw Error("it was cancelled");
  if (!task.extras) return;
  for (const NodeRef& earlier : task.extras->after) {
    if (auto failure = arena_->failure_of(earlier)) throw FailedInput{std::move(failure)};
  }
}

Outcome TaskFlow::fail(const TaskRecord& task) {
  Outcome outcome;
  try {
    throw;
  } catch (const FailedInput& input) {
    outcome = std::make_shared<Failure>(task.codelet->name, input.failure);
  } catch (...) {
    outcome = std::make_shared<Failure>(task.codelet->name, std::current_exception());
  }
  task.resources.fail(task.accesses(), outcome);
  return outcome;
}

void TaskFlow::report(TaskRecord& task, Outcome&& outcome) {
  if (task.extras) monitor_.finished(task);
  if (task.extras && task.extras->on_done) {
    try {
      without_waiting([&] { task.extras->on_done(outcome ? outcome->error : nullptr); });
    } catch (...) {
      if (!outcome) outcome = std::make_shared<Failure>(task.codelet->name, std::current_exception());
    }
  }
  if (!outcome || task.codelet->optional) return;
  arena_->note(task.ref(), outcome);
  note(std::move(outcome));
}

void TaskFlow::note(Outcome failure) {
  const std::scoped_lock lock(mutex_);
  if (!first_failure_) first_failure_ = std::move(failure);
}

template <class Released>
void TaskFlow::complete(TaskRecord& task, Outcome&& outcome, TaskBatch& spent, Released released) {
  Node* const commuting = task.release_to_next();
  if (outcome || task.extras) report(task, std::move(outcome));
  task.clear();
  const auto pass_on = [&](Node& next) {
    if (&next.sink() == this) {
      released(static_cast<TaskRecord&>(next));
    } else {
      next.sink().ready(next);
    }
  };
  if (commuting != nullptr) [[unlikely]]
    pass_on(*commuting);
  const bool watched = task.finish(pass_on);
  if (watched) arena_->finishes(task).notify();
  arena_->records().give(spent, task);
}

void TaskFlow::finish(TaskRecord& task, Outcome outcome, TaskBatch& spent) {
  complete(task, std::move(outcome), spent, [this](TaskRecord& next) { route(next); });
  ++finished_.back().value;
}

TaskRecord* TaskFlow::finish_on(WorkerId core, TaskRecord& task, Outcome&& outcome, TaskBatch& spent, bool keep_one) {
  scheduler_.before_finishing();
  TaskRecord* kept = nullptr;
  complete(task, std::move(outcome), spent, [&](TaskRecord& next) {
    if (keep_one && kept == nullptr && scheduler_.would_be_next(next)) {
      kept = &next;
    } else {
      route(next, core, Scheduler::End::back);
    }
  });
  if (kept != nullptr && scheduler_.is_outranked(*kept))
    route(*std::exchange(kept, nullptr), core, Scheduler::End::back);
  ++finished_[static_cast<std::size_t>(core)].value;
  return kept;
}

void TaskFlow::finish_nested(const CoreRole& role, TaskRecord& task, Outcome&& outcome, TaskBatch& spent) {
  scheduler_.before_finishing();
  complete(task, std::move(outcome), spent, [&](TaskRecord& next) { route(next, role.core, Scheduler::End::back); });
  Tally& tally = finished_[static_cast<std::size_t>(role.core)];
  if (role.in_charge) {
    tally.nested.store(tally.nested.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  } else {
    ++tally.value;
  }
}

// Waiting, cancelling and closing

std::uint64_t TaskFlow::finished() const {
  std::uint64_t sum = 0;
  for (const Tally& tally : finished_) sum += tally.value.load() + tally.nested.load();
  return sum;
}

std::uint64_t TaskFlow::unfinished() const {
  const std::uint64_t done = finished();  // First, or a task could be counted as finished and not as submitted.
  return submitted() - done;
}

bool TaskFlow::drain(Clock::time_point deadline) { return drain({"a wait for", title_, {.sink = this}}, deadline); }

bool TaskFlow::drain(const Wait& wait, Clock::time_point deadline) {
  if (const CoreRole* role = own_core(); role != nullptr && role->running == this) {
    throw Deadlock(fmt::format("a task cannot wait for its own context, '{}'", name_));
  }
  scheduler_.hurry();
  return store_.stalls().wait(wait, deadline,
                              [this](auto time) { return quiet_.wait_until(time, [this] { return drained(); }); });
}

void TaskFlow::rethrow() {
  std::unique_lock lock(mutex_);
  const Outcome failure = std::exchange(first_failure_, nullptr);
  lock.unlock();
  if (failure) failure->rethrow();
}

void TaskFlow::cancel(const Task& task) {
  if (task.arena_ && task.arena_.get() != arena_.get()) throw UsageError("cannot cancel another runtime's task");
  if (task.done()) return;
  bool foreign = false;
  Node::if_in_use(task.ref_, [&] { foreign = &task.ref_.node->sink() != this; });
  if (foreign) throw UsageError(fmt::format("{} cannot cancel another context's task", title_));
  Node::raise(task.ref_, Node::cancelled);
  if (TaskRecord* const parked = scheduler_.take_parked(task.ref_)) return discard(*parked);
  // No policy can give up a single task, and a review looks at all of them. So calls in a row share one.
  if (review_due_.exchange(true)) return;
  store_.background().post([self = shared_from_this()] {
    self->review_due_ = false;
    self->review();
  });
}

void TaskFlow::cancel_all() {
  {
    const std::scoped_lock lock(mutex_);
    cancellations_ = Cancellations{static_cast<std::uint32_t>(cancellations()) + 1};
  }
  review();
}

void TaskFlow::lose(DeviceKind kind, std::exception_ptr cause) {
  if (!cause && (lost_kinds_ & bit(kind)) == 0) return;
  std::unique_lock lock(mutex_);
  losses_.at(static_cast<std::size_t>(kind)).swap(cause);
  update_lost_kinds();
  lock.unlock();
  review();
}

void TaskFlow::require_not_lost(Kinds kinds) const {
  const std::scoped_lock lock(mutex_);
  for (std::size_t kind = 0; kind < kDeviceKinds; ++kind) {
    if (losses_[kind] && (kinds & bit(static_cast<DeviceKind>(kind))) != 0) std::rethrow_exception(losses_[kind]);
  }
}

void TaskFlow::update_lost_kinds() {
  Kinds kinds = 0;
  for (std::size_t kind = 0; kind < kDeviceKinds; ++kind) {
    if (closing() || losses_[kind]) kinds |= bit(static_cast<DeviceKind>(kind));
  }
  lost_kinds_ = kinds;
}

void TaskFlow::count_closers(int change) {
  const std::scoped_lock lock(mutex_);
  closers_ += change;
  update_lost_kinds();
}

void TaskFlow::close(Closer closer) {
  const Wait wait{.action = "the end of",
                  .subject = title_,
                  .awaited = {.sink = this},
                  .ending = true,
                  .in_destructor = closer == Closer::destructor};
  count_closers(1);
  review();
  while (!submitter_.is_closed()) {
    try {
      static_cast<void>(drain(wait, kNever));
    } catch (...) {
      count_closers(-1);
      throw;
    }
    if (submitter_.close_if([this] { return drained(); })) report_leftovers();
  }
}

void TaskFlow::report_leftovers() const {
  const std::scoped_lock lock(mutex_);
  if (first_failure_ && !first_failure_->reported) store_.pending_work().note(first_failure_);
  if (stranded_ > 0) {
    fmt::print(stderr, "smlease: {} closed with nothing to run {} of its tasks on; they were cancelled\n", title_,
               stranded_);
  } else if (first_failure_ && !first_failure_->reported) {
    fmt::print(stderr, "smlease: {} closed with an error that nobody waited for: {}\n", title_,
               describe(first_failure_->error));
  }
}

}  // namespace smlease::detail
