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

constexpr std::chrono::microseconds kBetweenLooksInRelief{100};

[[gnu::always_inline]] inline void call_body(const CoreBinding& binding, TaskRecord& task, const CpuSet& cpus) {
  CpuTask view({binding.worker, task.accesses(), task.values()}, cpus);
  task.codelet->bodies.cpu(view);
}

}  // namespace

CoreWorker::WorkerThread::WorkerThread(CoreWorker& worker, ThreadState& state)
    : CoreRole(worker.id_, activity_), worker_(worker), state_(state) {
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

template <class Action>
void CoreWorker::WorkerThread::for_each_binding(Action action) {
  std::ranges::for_each(assignment_.owners, action);
  std::ranges::for_each(assignment_.borrowers, action);
}

void CoreWorker::WorkerThread::work() {
  const Scope scope(*this);
  state_.confine(CpuSet::of({worker_.cpu_}));
  while (!handed_over_ && (is_current() || read_assignment())) {
    Job job = find();
    if (job.task == nullptr) job = search();
    if (job.task != nullptr) run_chain(job);
  }
  announce();
}

// The blocked thread keeps the core and its bell, so this one is admitted like a task that resumes, and polls.
void CoreWorker::WorkerThread::relieve(const TaskFlow& flow, const NodeRef& blocked) {
  const Scope scope(*this);
  relieved_ = blocked;
  std::unique_lock lock(worker_.mutex_);
  version_ = worker_.version_;
  assignment_ = worker_.assignment_;
  lock.unlock();
  CoreBinding* binding = nullptr;
  for_each_binding([&](CoreBinding& other) { binding = other.flow.get() == &flow ? &other : binding; });
  running = binding != nullptr ? binding->flow.get() : nullptr;
  if (binding == nullptr || !resume_on(worker_)) return;
  while (!handed_over_ && is_current() && !Node::has_finished(blocked)) {
    if (TaskRecord* const task = binding->pop()) {
      run_chain({binding, task});
      announce();
    } else {
      std::this_thread::sleep_for(kBetweenLooksInRelief);
    }
  }
}

void CoreWorker::WorkerThread::try_to_run(const NodeRef& awaited) {
  const auto stack_used = stack_base_ - reinterpret_cast<std::intptr_t>(__builtin_frame_address(0));
  const bool has_core =
      !is_paused() && is_current() && (resumed_on_ == nullptr ? !handed_over_ : resumed_on_ == &worker_);
  if (task() == nullptr || !has_core || stack_used > kMostStackForNesting || std::uncaught_exceptions() > 0) return;
  TaskRecord* const inner = running->scheduler().take(awaited, core);
  if (inner == nullptr) return;

  const FloatingPointModes outer_modes;
  state_.after_task();
  Outcome outcome;
  activity_.begin_inner(*inner);
  const bool ran = run(*binding_, *inner, outcome);
  activity_.end_inner();
  if (ran) static_cast<void>(running->finish_on(core, *inner, std::move(outcome), spent_, false));
  outer_modes.restore();
}

bool CoreWorker::WorkerThread::read_assignment() {
  announce();
  state_.pause();
  // Tasks that this core was moving to its deque when it lost its binding may have escaped a closing context's notice.
  for_each_binding([](WorkerBinding& binding) {
    if (binding.flow->closing() && !binding.flow->drained()) binding.flow->reschedule({});
  });
  const CoreAssignment previous =
      std::move(assignment_);  // Its contexts may go with it, which must not be under the lock.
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
  assignment_ = worker_.assignment_;
  worker_.served_.clear();
  for (const WorkerBinding& binding : assignment_.owners) worker_.served_.push_back(binding.flow.get());
  worker_.followed_ = version_;
  worker_.lent_ = false;
  owners_idle_since_ = kNever;
  return !worker_.stopping_;
}

void CoreWorker::WorkerThread::tell_schedulers(void (Scheduler::*news)()) {
  for_each_binding([news](WorkerBinding& binding) { (binding.flow->scheduler().*news)(); });
}

void CoreWorker::WorkerThread::announce() {
  for_each_binding([](WorkerBinding& binding) { binding.flow->announce(); });
}

// Serves the first binding with work, and moves it behind its equals.
inline CoreWorker::WorkerThread::Job CoreWorker::WorkerThread::take_turn(std::vector<CoreBinding>& bindings) {
  for (auto binding = bindings.begin(); binding != bindings.end(); ++binding) {
    TaskRecord* const task = binding->pop();
    if (task == nullptr) continue;
    const auto lower = [&](const CoreBinding& other) { return other.borrow_priority < binding->borrow_priority; };
    const auto behind = std::find_if(binding + 1, bindings.end(), lower);
    std::rotate(binding, binding + 1, behind);
    return {&behind[-1], task};
  }
  return {};
}

inline CoreWorker::WorkerThread::Job CoreWorker::WorkerThread::find() {
  const Job job = take_turn(assignment_.owners);
  if (assignment_.borrowers.empty()) return job;
  worker_.lent_.store(job.task == nullptr, std::memory_order_relaxed);
  if (job.task == nullptr) return find_for_borrowers();
  owners_idle_since_ = kNever;
  return job;
}

CoreWorker::WorkerThread::Job CoreWorker::WorkerThread::find_for_borrowers() {
  const auto now = Clock::now();
  owners_idle_since_ = std::min(owners_idle_since_, now);
  // An owner's inbox is not looked into on every call, so finding nothing does not mean that it has nothing.
  if (now - owners_idle_since_ < assignment_.linger ||
      std::ranges::any_of(assignment_.owners, &WorkerBinding::may_have_work))
    return {};
  if (worker_.resumed_count_.load(std::memory_order_relaxed) > 0) {
    std::unique_lock lock(worker_.mutex_);
    if (!worker_.resumed_ended_.wait_for(lock, kSearchTime, [this] { return !worker_.runs_resumed_owner(); }))
      return {};
  }
  return take_turn(assignment_.borrowers);
}

// Returns without a task only when the assignment has changed.
CoreWorker::WorkerThread::Job CoreWorker::WorkerThread::search() {
  announce();
  tell_schedulers(&Scheduler::start_searching);
  Job job;
  auto since = Clock::now();
  for (Backoff backoff; is_current() && (job = find()).task == nullptr; backoff()) {
    const auto searched = Clock::now() - since;
    if (searched >= kPauseAfter) state_.pause();
    if (searched < kSearchTime) continue;
    sleep();
    since = Clock::now();
  }
  tell_schedulers(&Scheduler::stop_searching);
  return job;
}

void CoreWorker::WorkerThread::sleep() {
  worker_.site_.arena.records().flush(spent_);
  worker_.bell_->sleep([this] {
    tell_schedulers(&Scheduler::start_sleeping);
    bool work = !is_current();
    for_each_binding([&](const WorkerBinding& binding) { work |= binding.may_have_work(); });
    return work;
  });
  tell_schedulers(&Scheduler::stop_sleeping);
}

inline void CoreWorker::WorkerThread::run_chain(Job job) {
  TaskFlow& flow = *job.binding->flow;
  const bool alone = assignment_.owners.size() == 1 && &assignment_.owners.front() == job.binding;
  const bool exclusive = alone && assignment_.borrowers.empty();
  running = &flow;
  binding_ = job.binding;
  for (int length = 1; job.task != nullptr; ++length) {
    Outcome outcome;
    activity_.begin(*job.task);
    const bool ran = run(*job.binding, *job.task, outcome);
    activity_.end();
    if (!ran) break;
    const bool go_on = alone && length < kLongestChain && !handed_over_ && is_current();
    job.task = flow.finish_on(core, *job.task, std::move(outcome), spent_, go_on);
  }
  running = nullptr;
  if (!exclusive) flow.announce();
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
  const auto owns = [this](const WorkerBinding& binding) { return binding.flow.get() == running; };
  if (is_current() && std::ranges::any_of(assignment_.owners, owns) && resume_on(worker_)) return true;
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
    worker_.call_thread("to take over the core of a task that waits");
  }
  handed_over_ = true;
}

}  // namespace smlease::detail
