// The part of a task's way that the submitting thread goes: checking it, making its record, and linking it.
#include <smlease/common/error.hpp>
#include <smlease/contexts/flow/task_flow.hpp>
#include <smlease/interfaces/handle.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace smlease::detail {
namespace {

using namespace std::chrono_literals;

// Without a window, a submitter looks how far ahead it is once in so many tasks.
constexpr std::uint64_t kCheckPeriod = 1024;

}  // namespace

Task TaskFlow::submit(const Submission& submission) {
  const std::size_t shard = own_shard();
  Intake& intake = intakes_[shard];
  const bool from_outside = ThreadRole::current() == nullptr;
  const std::uint64_t count = intake.submitted.load(std::memory_order_relaxed);
  if (!from_outside) {
    require_may_call();
  } else if (window_ || count % kCheckPeriod == kCheckPeriod - 1) {
    hold_back();
  }
  validate(submission);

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
    if (scheduler_.edits() != edits) reschedule({});  // As in `route`.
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
    const Wait wait{.action = "a submission to the full window of",
                    .subject = title_,
                    .awaited = {.sink = this},
                    .spare = *window_ - 1};
    store_.stalls().wait(wait, kNever, [this](auto deadline) {
      return poll_until(deadline, [this] { return unfinished() < *window_; });
    });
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
  if (closed_.load(std::memory_order_relaxed)) throw UsageError(fmt::format("context '{}' is closed", name_));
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

}  // namespace smlease::detail
