#include <smlease/contexts/cores/worker_thread.hpp>

#include <smlease/common/error.hpp>
#include <smlease/contexts/cores/team.hpp>

#include <algorithm>
#include <exception>
#include <utility>

namespace smlease::detail {
namespace {

// Waking a thread takes tens of microseconds, so a core looks for work for a while before it sleeps.
constexpr std::chrono::microseconds kSearchTime{250};

// Shorter gaps between tasks are not worth handing OpenBLAS's threads back to the program.
constexpr std::chrono::microseconds kPauseAfter{10};

// A chain of successors is run without going through a queue, but lets other tasks in this often.
constexpr int kLongestChain = 256;

// A task is run inside the one that waits for it only while they have used less of the stack than this.
constexpr std::ptrdiff_t kMostStackForNesting = 256 * 1024;

// Handing the core to another thread and coming back takes about this long, so a task first polls for a stolen child.
constexpr std::chrono::microseconds kPollingForChild{40};

constexpr std::chrono::microseconds kBetweenLooksInRelief{100};

[[gnu::always_inline]] inline void call_body(const CoreBinding& binding, TaskRecord& task, const CpuSet& cpus) {
  CpuTask view({binding.worker, task.accesses(), task.values()}, cpus);
  task.codelet->bodies.cpu(view);
}

}  // namespace

CoreWorker::WorkerThread::WorkerThread(CoreWorker& worker, ThreadState& state)
    : CoreRole(worker.id_, activity_), worker_(worker), state_(state), rotation_(worker.rotation_) {
  const std::scoped_lock lock(worker_.mutex_);
  activity_.enter_thread();
  worker_.activities_.push_back(&activity_);
}

CoreWorker::WorkerThread::~WorkerThread() {
  state_.pause();
  leave_resumed_core();
  worker_.site_.arena.records().flush(spent_);
  const std::scoped_lock lock(worker_.mutex_);
  std::erase(worker_.activities_, &activity_);
}

void CoreWorker::WorkerThread::work() {
  const Scope scope(*this);
  in_charge = true;
  spare_records = &worker_.spare_records_;
  state_.confine(CpuSet::of({worker_.cpu_}));
  while (!handed_over_ && (is_current() || read_assignment())) {
    Job job = find();
    if (job.task == nullptr) job = search();
    if (job.task != nullptr) run_chain(job);
  }
}

// The blocked thread keeps the core and its bell, so this one is admitted like a task that resumes, and polls.
void CoreWorker::WorkerThread::relieve(const TaskFlow& flow, const NodeRef& blocked) {
  const Scope scope(*this);
  relieved_ = blocked;
  std::unique_lock lock(worker_.mutex_);
  version_ = worker_.version_;
  const CoreBinding* const assigned = worker_.assigned(&flow);
  if (assigned == nullptr) return;
  const WorkerBinding with_own_cursor{assigned->flow, assigned->worker};
  const auto binding = std::make_shared<CoreBinding>(CoreBinding{with_own_cursor, assigned->cpus});
  lock.unlock();
  kept_binding_ = binding;
  running = binding->flow.get();
  if (!resume_on(worker_)) return;
  while (!handed_over_ && is_current() && !Node::has_finished(blocked)) {
    if (TaskRecord* const task = binding->pop()) {
      run_chain({binding.get(), task});
    } else {
      std::this_thread::sleep_for(kBetweenLooksInRelief);
    }
  }
}

void CoreWorker::WorkerThread::try_to_run(const NodeRef& awaited) {
  const auto stack_used = stack_base_ - reinterpret_cast<std::intptr_t>(__builtin_frame_address(0));
  const bool has_core =
      !is_paused() && is_current() && (resumed_on_ == nullptr ? !handed_over_ : resumed_on_ == &worker_);
  const bool has_room = stack_used <= kMostStackForNesting && activity_.has_room();
  if (task() == nullptr || !has_core || !has_room || std::uncaught_exceptions() > 0) return;
  TaskRecord* const inner = take_awaited(awaited);
  if (inner == nullptr) return;

  std::optional<FloatingPointModes> outer_modes;
  if (!worker_.defaults_.floating_point.are_current()) {
    outer_modes.emplace();
    state_.after_task();
  }
  Outcome outcome;
  activity_.begin(*inner);
  const bool ran = run(*binding_, *inner, outcome);
  activity_.end();
  if (ran) running->finish_nested(*this, *inner, std::move(outcome), spent_);
  if (outer_modes) outer_modes->restore();
}

// Null if it is not to be had, or has finished meanwhile.
TaskRecord* CoreWorker::WorkerThread::take_awaited(const NodeRef& awaited) {
  Scheduler& scheduler = running->scheduler();
  if (TaskRecord* const task = scheduler.take(awaited, core)) return task;
  if (!scheduler.steals() || scheduler.core_count() <= 1) return nullptr;
  bool stolen = false;
  Node::if_in_use(awaited, [&] {
    const auto& task = static_cast<const TaskRecord&>(*awaited.node);
    stolen = &task.sink() == running && task.is_released() && task.priority == 0 &&
             (task.is_cleared() || task.codelet->kinds == bit(DeviceKind::cpu));
  });
  if (!stolen) return nullptr;
  if (TaskRecord* const task = scheduler.take_back(awaited)) return task;
  poll_until(Clock::now() + kPollingForChild, [&] { return Node::has_finished(awaited) || !is_current(); });
  return nullptr;
}

// False if the thread is to end.
bool CoreWorker::WorkerThread::read_assignment() {
  rotation_.announce();
  state_.pause();
  CoreAssignment changes;
  const bool goes_on = take_changes(changes);
  for (auto& [flow, binding] : changes) binding = rotation_.replace(flow, std::move(binding));
  owners_idle_since_ = kNever;
  for (const auto& [flow, previous] : changes) {
    // Tasks that this core was moving to its deque when it lost its binding may have escaped a closing context's
    // notice.
    if (previous && previous->flow->closing() && !previous->flow->drained()) previous->flow->reschedule({});
  }
  changes.clear();  // Contexts may go with these, and what they own may wait.
  return goes_on && !handed_over_;
}

// False if the core is stopping.
bool CoreWorker::WorkerThread::take_changes(CoreAssignment& changes) {
  std::unique_lock lock(worker_.mutex_, std::defer_lock);
  do {
    if (lock) lock.unlock();
    // A task that wants the whole lease waits for this. One that asks later changes the version again.
    core_lock_.reset();
    lock.lock();
    worker_.resumed_ended_.wait(lock, [this] { return !worker_.runs_unbound_task(); });
    version_ = worker_.version_;
    lock.unlock();
    core_lock_.emplace(worker_.site_.occupancy, CpuSet::of({worker_.cpu_}), false);
    lock.lock();
  } while (worker_.runs_unbound_task());
  for (const auto& [flow, binding] : worker_.unfollowed_) {
    if (binding && !binding->worker.borrowed) {
      worker_.served_.insert(flow);
    } else {
      worker_.served_.erase(flow);
    }
  }
  worker_.followed_ = version_;
  worker_.lent_ = false;
  changes.swap(worker_.unfollowed_);
  return !worker_.stopping_;
}

inline Job CoreWorker::WorkerThread::find() {
  const Job job = rotation_.next_of_owners();
  if (!rotation_.has_borrowers()) return job;
  worker_.lent_.store(job.task == nullptr, std::memory_order_relaxed);
  if (job.task == nullptr) return find_for_borrowers();
  owners_idle_since_ = kNever;
  return job;
}

Job CoreWorker::WorkerThread::find_for_borrowers() {
  const auto now = Clock::now();
  owners_idle_since_ = std::min(owners_idle_since_, now);
  // An owner's inbox is not looked into on every call, so finding nothing does not mean that it has nothing.
  if (now - owners_idle_since_ < rotation_.linger() || rotation_.owners_may_have_work()) return {};
  if (worker_.resumed_count_.load(std::memory_order_relaxed) > 0) {
    std::unique_lock lock(worker_.mutex_);
    if (!worker_.resumed_ended_.wait_for(lock, kSearchTime, [this] { return !worker_.runs_resumed_owner(); }))
      return {};
  }
  return rotation_.next_of_borrowers();
}

// Returns without a task only when the assignment has changed.
Job CoreWorker::WorkerThread::search() {
  rotation_.announce();
  rotation_.start_searching();
  Job job;
  auto since = Clock::now();
  for (Backoff backoff; is_current() && (job = find()).task == nullptr; backoff()) {
    const auto searched = Clock::now() - since;
    if (searched >= kPauseAfter) state_.pause();
    if (searched < kSearchTime) continue;
    sleep();
    since = Clock::now();
  }
  rotation_.stop_searching();
  return job;
}

void CoreWorker::WorkerThread::sleep() {
  worker_.site_.arena.records().flush(spent_);
  worker_.bell_->sleep([this] {
    rotation_.start_sleeping();
    return !is_current() || rotation_.may_have_work();
  });
  rotation_.stop_sleeping();
}

inline void CoreWorker::WorkerThread::run_chain(Job job) {
  TaskFlow& flow = *job.binding->flow;
  const bool alone = !relieved_ && rotation_.owner_count() == 1 && !job.binding->worker.borrowed;
  const bool exclusive = alone && !rotation_.has_borrowers();
  running = &flow;
  binding_ = job.binding;
  for (int length = 1; job.task != nullptr; ++length) {
    Outcome outcome;
    activity_.begin(*job.task);
    const bool ran = run(*job.binding, *job.task, outcome);
    activity_.end();
    if (CoreQueue::Pace& pace = job.binding->cursor.pace; !handed_over_ && pace.timing) pace.note_end();
    if (!ran) {
      set_aside_more(flow);
      break;
    }
    const bool go_on = alone && length < kLongestChain && !handed_over_ && is_current();
    job.task = flow.finish_on(core, *job.task, std::move(outcome), spent_, go_on);
    if (job.task == nullptr && go_on) flow.scheduler().after_chain(length);
  }
  running = nullptr;
  if (!exclusive || handed_over_) flow.announce();
}

// Those behind a commuting task often wait for the same handle. One by one, each would hold up the task that has it.
void CoreWorker::WorkerThread::set_aside_more(TaskFlow& flow) {
  Exclusions::Batch batch(flow.store().exclusions());
  flow.scheduler().take_while(core, [&](TaskRecord& task) {
    return !flow.is_cancelled(task) && task.resources.set_aside_if_excluded(task, task.accesses(), batch);
  });
}

// False if the task has been set aside, to come again.
inline bool CoreWorker::WorkerThread::run(const CoreBinding& binding, TaskRecord& task, Outcome& outcome) {
  try {
    state_.before_task(binding.flow.get());
    binding.flow->check(task);
    const auto at_hand = [](const Access& access) { return access.data->ready_on_host(access.mode); };
    if (!std::ranges::all_of(task.accesses(), at_hand) && !prepare_on_host(task)) return false;
    if (task.extras || binding.flow->monitor().active()) {
      run_slow(binding, task);
    } else {
      call_body(binding, task, binding.cpus);
    }
  } catch (...) {
    outcome = TaskFlow::fail(task);
  }
  state_.after_task();
  return true;
}

void CoreWorker::WorkerThread::run_slow(const CoreBinding& binding, TaskRecord& task) {
  TaskFlow& flow = *binding.flow;
  if (!task.needs_team()) {
    const Monitor::Scope scope(flow.monitor(), task, binding.worker, 1, !flow.scheduler().is_plain(task));
    if (task.whole_lease()) return call_body(binding, task, CpuSet::of({worker_.cpu_}));
    return call_body(binding, task, binding.cpus);
  }
  state_.pause();
  core_lock_.reset();
  if (!relieved_) version_ = 0;  // So that it locks its core again afterwards.
  Team({flow, binding.worker, worker_.site_, worker_.defaults_, activity_, [this] { hand_over(); }, !relieved_})
      .run([&](const CpuSet& cpus) {
        const Monitor::Scope scope(flow.monitor(), task, binding.worker, cpus.size(), false);
        call_body(binding, task, cpus);
      });
}

void CoreWorker::WorkerThread::let_go() {
  hand_over();  // First, as it may throw.
  core_lock_.reset();
  leave_resumed_core();
}

// It keeps to its core if that is still the context's own, and borrows one only if it has to.
bool CoreWorker::WorkerThread::take_cores() {
  if (is_current() && !binding_->worker.borrowed && resume_on(worker_)) return true;
  std::vector<Worker> workers = running->workers();
  std::erase_if(workers, [](const Worker& worker) { return worker.kind != DeviceKind::cpu; });
  std::ranges::stable_sort(workers, {}, [this](const Worker& w) { return std::pair(w.borrowed, w.id != core); });
  return std::ranges::any_of(workers, [this](const Worker& worker) {
    return resume_on(worker_.site_.cores[static_cast<std::size_t>(worker.id)]);
  });
}

void CoreWorker::WorkerThread::leave_leases() {
  state_.release();
  HelperAffinity::Follower(worker_.site_.helper_affinity).follow();
}

bool CoreWorker::WorkerThread::resume_on(CoreWorker& host) {
  if (!host.admit(*running, relieved_.has_value())) return false;
  resumed_on_ = &host;
  resumed_flow_ = running;
  state_.confine(CpuSet::of({host.cpu_}));
  if (!relieved_) core_lock_.emplace(worker_.site_.occupancy, CpuSet::of({host.cpu_}), false);
  return true;
}

void CoreWorker::WorkerThread::leave_resumed_core() {
  if (resumed_on_ != nullptr) std::exchange(resumed_on_, nullptr)->dismiss(resumed_flow_);
}

void CoreWorker::WorkerThread::hand_over() {
  if (handed_over_) return;
  const std::scoped_lock lock(worker_.mutex_);
  if (relieved_) {
    worker_.start_relief(*running, *relieved_);
  } else {
    kept_binding_ = rotation_.binding_of(running);
    worker_.call_thread("to take over the core of a task that waits");
  }
  handed_over_ = true;
  in_charge = false;
}

}  // namespace smlease::detail
