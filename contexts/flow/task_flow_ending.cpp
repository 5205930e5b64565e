// The part of a flow that waits for its tasks, or gives up on them.
#include <smlease/common/error.hpp>
#include <smlease/contexts/flow/task_flow.hpp>

#include <fmt/core.h>

#include <cstdio>
#include <utility>

namespace smlease::detail {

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
  Node::hold_still(task.ref_, [&] { foreign = &task.ref_.node->sink() != this; });
  if (foreign) throw UsageError(fmt::format("{} cannot cancel another context's task", title_));
  Node::raise(task.ref_, Node::cancelled);
  review();
}

void TaskFlow::cancel_all() {
  ++cancellations_;
  review();
}

void TaskFlow::lose(DeviceKind kind, std::exception_ptr cause) {
  if (!cause && (hopeless_ & bit(kind)) == 0) return;
  std::unique_lock lock(mutex_);
  losses_.at(static_cast<std::size_t>(kind)).swap(cause);
  update_hopeless();
  lock.unlock();
  review();
}

void TaskFlow::require_not_lost(Kinds kinds) const {
  const std::scoped_lock lock(mutex_);
  for (std::size_t kind = 0; kind < kDeviceKinds; ++kind) {
    if (losses_[kind] && (kinds & bit(static_cast<DeviceKind>(kind))) != 0) std::rethrow_exception(losses_[kind]);
  }
}

void TaskFlow::update_hopeless() {
  Kinds kinds = 0;
  for (std::size_t kind = 0; kind < kDeviceKinds; ++kind) {
    if (closing() || losses_[kind]) kinds |= bit(static_cast<DeviceKind>(kind));
  }
  hopeless_ = kinds;
}

void TaskFlow::count_closers(int change) {
  const std::scoped_lock lock(mutex_);
  closers_ += change;
  update_hopeless();
}

void TaskFlow::close(Closer closer) {
  Wait wait{.action = "the end of", .subject = title_, .awaited = {.sink = this}, .ending = true};
  if (closer == Closer::destructor) wait.thread = {};
  count_closers(1);
  review();
  while (!closed_) {
    try {
      static_cast<void>(drain(wait, kNever));
    } catch (...) {
      count_closers(-1);
      throw;
    }
    for (Intake& intake : intakes_) intake.lock.lock();
    const bool first = drained() && !closed_.exchange(true);
    for (Intake& intake : intakes_) intake.lock.unlock();
    if (first) say_what_was_left();
  }
}

void TaskFlow::say_what_was_left() const {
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
