#include <smlease/contexts/flow/submitter.hpp>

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

// Copying options or moving values may run the user's code, which could wait and so lose the charge of the core.
bool keeps_charge(const CoreRole& role, const Submission& submission) {
  return role.in_charge && !submission.codelet->values.move_runs_code && submission.options == nullptr;
}

// Whether the user's code could call the runtime while the record is filled. Never true in a core's own shard.
bool may_call_back(const Submission& submission) {
  return submission.codelet->values.move_runs_code || (submission.options != nullptr && submission.options->on_done);
}

}  // namespace

// Makes sure that `codelet` outlives `task`. Counting references for every task would have the submitter and the
// workers fight over one cache line, so codelets that own nothing are simply kept, up to a limit.
inline void Submitter::Shard::retain(const std::shared_ptr<const CodeletState>& codelet, TaskRecord& task) {
  constexpr std::size_t kMostKept = 64;
  for (const auto& kept : codelets) {
    if (kept == codelet) return;
  }
  if (codelet->inert && codelets.size() < kMostKept) {
    codelets.push_back(codelet);
  } else {
    task.need_extras().codelet = codelet;
  }
}

// A full block that no `Task` holds any more is used again.
inline void Submitter::Shard::reserve_ref(TaskArena& of) {
  if (refs_used < TaskRefBlock::kSize) [[likely]]
    return;
  if (refs == nullptr || refs->references.load(std::memory_order_acquire) != 1) {
    TaskRefBlock& fresh = of.make_ref_block();
    release_refs();
    refs = &fresh;
  }
  refs->references.store(TaskRefBlock::kSize + 1, std::memory_order_relaxed);
  refs_used = 0;
}

void Submitter::Shard::release_refs() const {
  if (refs != nullptr) refs->release(TaskRefBlock::kSize - refs_used + 1);
}

Submitter::Submitter(TaskFlow& flow, std::optional<std::size_t> window, std::size_t cores)
    : flow_(flow), window_(window), core_shards_(cores) {
  if (window_ == 0U) throw UsageError("a window must hold at least one task");
}

Submitter::~Submitter() {
  for (Shard& shard : shards_) {
    flow_.arena().records().flush(shard.records);
    shard.release_refs();
  }
  for (const auto& slot : core_shards_) {
    if (const std::unique_ptr<Shard> shard(slot.load()); shard) shard->release_refs();
  }
}

inline Submitter::Shard& Submitter::core_shard(std::size_t core) {
  if (Shard* const shard = core_shards_[core].load(std::memory_order_relaxed)) [[likely]]
    return *shard;
  return *(core_shards_[core] = new Shard);
}

std::uint64_t Submitter::submitted() const {
  std::uint64_t sum = 0;
  for (const Shard& shard : shards_) sum += shard.submitted.load();
  for (const Shard* const shard : core_shards_) sum += shard != nullptr ? shard->submitted.load() : 0;
  return sum;
}

bool Submitter::close_if(const std::function<bool()>& condition) {
  for (Shard& shard : shards_) shard.lock.lock();
  const bool first = condition() && !closed_.exchange(true);
  for (Shard& shard : shards_) shard.lock.unlock();
  return first;
}

Task Submitter::submit(const Submission& submission) {
  const bool from_outside = ThreadRole::current() == nullptr;
  const CoreRole* const role = from_outside ? nullptr : own_core();
  const bool is_child = role != nullptr && role->running == &flow_;
  // Waits give a core many threads, so by thread, two busy cores would often meet in one shard.
  const std::size_t index = is_child ? static_cast<std::size_t>(role->core) : own_shard();
  const bool alone = is_child && keeps_charge(*role, submission);
  Shard& shard = alone ? core_shard(index) : shards_[index % kShards];
  const std::uint64_t count = shard.submitted.load(std::memory_order_relaxed);
  if (from_outside && (window_ || count % kCheckPeriod == kCheckPeriod - 1)) throttle();
  if (!from_outside && !is_child) require_may_call();
  validate(submission);

  std::unique_lock lock(shard.lock, std::defer_lock);
  if (!alone) lock.lock();
  TaskRecord& task = make_record(shard, alone ? *role->spare_records : shard.records, submission);
  Task result(ArenaRef(*shard.refs), task.ref());
  shard.refs->keys[shard.refs_used++].store(TaskRefBlock::key(result.ref_), std::memory_order_relaxed);
  shard.submitted.store(shard.submitted.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  const std::span<const NodeRef> after = task.extras ? task.extras->after : std::span<const NodeRef>();
  const bool monitored = flow_.monitor().active();
  if (monitored) flow_.monitor().submitting(task);
  std::span<const NodeRef> predecessors;
  if (!submission.accesses.empty() || !after.empty()) {
    shard.linker.enter(task, task.accesses(), after);
    predecessors = shard.linker.predecessors();
  }
  if (monitored) flow_.monitor().submitted(result.ref_, *submission.codelet, predecessors);

  const Scheduler::Edits edits = flow_.scheduler().edits();
  const bool deferred = from_outside && !monitored && should_defer_edges(task, predecessors, index);
  shard.last = result.ref_;
  shard.wide = deferred || submission.accesses.size() > 1;
  if (deferred) task.defer_edges(predecessors, flow_);
  const bool at_once = !deferred && task.follow(predecessors, flow_);
  if (lock) lock.unlock();

  if (deferred) {
    flow_.scheduler().push_to_inbox(task, index);
    if (flow_.scheduler().edits() != edits) flow_.reschedule({});  // As in `TaskFlow::route`.
  }
  if (!at_once) return result;
  // What a task submits runs next on its core, depth first, which keeps recursion's width small.
  if (is_child) {
    flow_.route(task, role->core, Scheduler::End::front);
  } else {
    flow_.route(task);
  }
  return result;
}

TaskRecord& Submitter::make_unlinked(const Submission& submission) {
  Shard& shard = shards_[own_shard()];
  const std::scoped_lock lock(shard.lock);
  TaskRecord& task = make_record(shard, shard.records, submission);
  shard.submitted.store(shard.submitted.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  return task;
}

// An edge from a task that a core has touched costs a cache miss. Left to the cores, many such misses overlap.
inline bool Submitter::should_defer_edges(const TaskRecord& task, std::span<const NodeRef> predecessors,
                                          std::size_t index) {
  if (predecessors.empty() || predecessors.size() > TaskRecord::kMostDeferredEdges) return false;
  const bool in_a_chain = predecessors.size() == 1 && predecessors.front() == shards_[index].last;
  return !in_a_chain && flow_.scheduler().takes_unlinked(task, index);
}

inline void Submitter::validate(const Submission& submission) const {
  const Memories& own = flow_.store();
  const auto is_simple = [&own](const Access& access) {
    return access.data != nullptr && &access.data->memories() == &own && is_plain(access.mode) &&
           access.data->is_simple();
  };
  if (submission.options != nullptr || !std::ranges::all_of(submission.accesses, is_simple)) validate_slow(submission);
}

void Submitter::validate_slow(const Submission& submission) const {
  bool simple = true;
  for (const Access& access : submission.accesses) {
    const Data& data = require(access.data);
    if (&data.store() != &flow_.store()) throw UsageError(fmt::format("{} belongs to another runtime", data.name()));
    simple &= is_plain(access.mode) && data.is_simple();
  }
  if (!simple) Planner::check(submission.accesses);
  if (submission.options == nullptr) return;
  for (const Task& earlier : submission.options->after) {
    earlier.require_submitted();
    if (earlier.arena_ && earlier.arena_.get() != &flow_.arena())
      throw UsageError("cannot follow another runtime's task");
  }
  if (const auto id = submission.options->worker) {
    const auto fits = [&](const Worker& w) { return w.id == *id && (submission.codelet->kinds & bit(w.kind)) != 0; };
    if (std::ranges::none_of(flow_.scheduler().workers(), fits)) {
      throw UsageError(fmt::format("context '{}' has no worker {} that can run codelet '{}'", flow_.name(),
                                   static_cast<int>(*id), submission.codelet->name));
    }
  }
}

bool Submitter::await_room(Clock::time_point deadline) const {
  if (!window_) return true;
  const Wait wait{.action = "a submission to the full window of",
                  .subject = flow_.title(),
                  .awaited = {.sink = &flow_},
                  .spare = *window_ - 1};
  return flow_.store().stalls().wait(
      wait, deadline, [this](auto time) { return poll_until(time, [this] { return flow_.unfinished() < *window_; }); });
}

// Bounds the memory that tasks take. The runtime's own threads are let through: others may be waiting for them.
void Submitter::throttle() const {
  constexpr std::uint64_t kFarAhead = 1U << 16U;
  if (window_) return static_cast<void>(await_room(kNever));
  while (flow_.unfinished() > kFarAhead && flow_.scheduler().has_workers()) {
    const std::uint64_t before = flow_.finished();
    const auto deadline = Clock::now() + 10ms;
    do {
      std::this_thread::sleep_for(100us);
    } while (flow_.finished() == before && Clock::now() < deadline);
    if (flow_.finished() == before) return;
  }
}

[[gnu::noinline]] void Submitter::apply(const TaskOptions& options, TaskRecord& task) {
  task.priority = options.priority;
  if (task.codelet->optional) Node::raise(task.ref(), Node::cancel_if_parked);
  if (options.worker) task.need_extras().worker = options.worker;
  if (options.whole_lease) {
    task.need_extras().whole_lease = true;
    task.extras->submitter = acting_thread();
  }
  if (options.on_done) task.need_extras().on_done = options.on_done;
  for (const Task& earlier : options.after) task.need_extras().after.push_back(earlier.ref_);
  if (!options.after.empty()) task.extras->followed = options.after;
}

inline void Submitter::fill(TaskRecord& task, const Submission& submission) {
  if (submission.options != nullptr) apply(*submission.options, task);
  task.store(submission);
}

// What this makes sure of holds until the shard is unlocked.
[[gnu::always_inline]] inline void Submitter::admit(Shard& shard) {
  if (closed_.load(std::memory_order_relaxed)) throw UsageError(fmt::format("context '{}' is closed", flow_.name()));
  shard.reserve_ref(flow_.arena());
}

// The user's code may submit, close the context, or wait for a task that does. The shard is locked before and after.
[[gnu::noinline]] void Submitter::fill_unlocked(Shard& shard, TaskRecord& task, const Submission& submission) {
  bool filled = false;
  shard.lock.unlock();
  try {
    fill(task, submission);
    filled = true;
    std::unique_lock lock(shard.lock);
    admit(shard);
    lock.release();
  } catch (...) {
    filled ? task.clear() : task.extras.reset();
    shard.lock.lock();
    throw;
  }
}

[[gnu::always_inline]] inline TaskRecord& Submitter::make_record(Shard& shard, TaskBatch& records,
                                                                 const Submission& submission) {
  admit(shard);
  TaskRecord& task = flow_.arena().records().take(records, [&shard](const TaskRecord& later) {
    later.prefetch();
    if (shard.wide) later.prefetch_rest();
  });
  task.codelet = submission.codelet.get();
  task.kinds = task.codelet->kinds;
  task.cancellations = flow_.cancellations();
  task.priority = 0;
  try {
    shard.retain(submission.codelet, task);
    may_call_back(submission) ? fill_unlocked(shard, task, submission) : fill(task, submission);
  } catch (...) {
    task.extras.reset();
    flow_.arena().records().give(records, task);
    throw;
  }
  return task;
}

}  // namespace smlease::detail
