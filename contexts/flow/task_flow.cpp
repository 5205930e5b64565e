#include <smlease/contexts/flow/task_flow.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <utility>

namespace smlease::detail {

TaskFlow::TaskFlow(const ContextOptions& options, Store& store, std::shared_ptr<TaskArena> arena, std::size_t cores,
                   const Observers& observers)
    : name_(options.name),
      title_(fmt::format("context '{}'", name_)),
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

// Routing

// Called by threads that have no hold on the context, which may close as soon as the task has run.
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

}  // namespace smlease::detail
