#include <smlease/contexts/cores/shift.hpp>

#include <smlease/common/error.hpp>
#include <smlease/contexts/cores/team.hpp>

#include <algorithm>
#include <utility>

namespace smlease::detail {
namespace {

// Waking a thread takes tens of microseconds, so a core looks for work for a while before it sleeps.
constexpr std::chrono::microseconds kSearchTime{250};

// A chain of successors is run without going through a queue, but lets other tasks in this often.
constexpr int kLongestChain = 256;

[[gnu::always_inline]] inline void call_body(const CoreSeat& seat, TaskRecord& task, const CpuSet& cpus) {
  CpuTask view({seat.worker, task.accesses(), task.values()}, cpus);
  task.codelet->bodies.cpu(view);
}

}  // namespace

CoreWorker::Shift::Shift(CoreWorker& worker) : CoreRole(worker.id_, activity_), worker_(worker) {
  const std::scoped_lock lock(worker_.mutex_);
  worker_.activities_.push_back(&activity_);
}

CoreWorker::Shift::~Shift() {
  end_visit();
  worker_.site_.arena.records().flush(spent_);
  const std::scoped_lock lock(worker_.mutex_);
  std::erase(worker_.activities_, &activity_);
}

template <class Action>
void CoreWorker::Shift::for_each_seat(Action action) {
  std::ranges::for_each(roster_.owners, action);
  std::ranges::for_each(roster_.borrowers, action);
}

void CoreWorker::Shift::work() {
  const Scope scope(*this);
  pin(worker_.cpu_);
  forgo_openmp();
  while (!relieved_ && (is_current() || read_roster())) {
    Job job = find();
    if (job.task == nullptr) job = search();
    if (job.task != nullptr) run_chain(job);
  }
  announce();
}

bool CoreWorker::Shift::read_roster() {
  announce();
  // Tasks that this core was moving to its deque when it lost its seat may have escaped a closing context's notice.
  for_each_seat([](Seat& seat) {
    if (seat.flow->closing() && !seat.flow->drained()) seat.flow->reseat({});
  });
  const Roster previous = std::move(roster_);  // Its contexts may go with it, which must not be under the lock.
  std::unique_lock lock(worker_.mutex_, std::defer_lock);
  do {
    if (lock) lock.unlock();
    // A task that wants the whole lease waits for this. One that asks later changes the version again.
    hold_.reset();
    lock.lock();
    worker_.visit_ended_.wait(lock, [this] { return !worker_.has_strangers(); });
    version_ = worker_.version_;
    lock.unlock();
    hold_.emplace(worker_.site_.occupancy, CpuSet::of({worker_.cpu_}), false);
    lock.lock();
  } while (worker_.has_strangers());
  roster_ = worker_.roster_;
  worker_.served_.clear();
  for (const Seat& seat : roster_.owners) worker_.served_.push_back(seat.flow.get());
  worker_.followed_ = version_;
  worker_.lent_ = false;
  owners_idle_since_ = kNever;
  return !worker_.stopping_;
}

void CoreWorker::Shift::tell_schedulers(void (Scheduler::*news)()) {
  for_each_seat([news](Seat& seat) { (seat.flow->scheduler().*news)(); });
}

void CoreWorker::Shift::announce() {
  for_each_seat([](Seat& seat) { seat.flow->announce(); });
}

// Serves the first seat with work, and moves it behind its equals.
inline CoreWorker::Shift::Job CoreWorker::Shift::take_turn(std::vector<CoreSeat>& seats) {
  for (auto seat = seats.begin(); seat != seats.end(); ++seat) {
    TaskRecord* const task = seat->pop();
    if (task == nullptr) continue;
    const auto lower = [&](const CoreSeat& other) { return other.borrow_priority < seat->borrow_priority; };
    const auto behind = std::find_if(seat + 1, seats.end(), lower);
    std::rotate(seat, seat + 1, behind);
    return {&behind[-1], task};
  }
  return {};
}

inline CoreWorker::Shift::Job CoreWorker::Shift::find() {
  const Job job = take_turn(roster_.owners);
  if (roster_.borrowers.empty()) return job;
  worker_.lent_.store(job.task == nullptr, std::memory_order_relaxed);
  if (job.task == nullptr) return find_for_borrowers();
  owners_idle_since_ = kNever;
  return job;
}

CoreWorker::Shift::Job CoreWorker::Shift::find_for_borrowers() {
  const auto now = Clock::now();
  owners_idle_since_ = std::min(owners_idle_since_, now);
  // An owner's inbox is not looked into on every call, so finding nothing does not mean that it has nothing.
  if (now - owners_idle_since_ < roster_.linger || std::ranges::any_of(roster_.owners, &Seat::may_have_work)) return {};
  if (worker_.visits_.load(std::memory_order_relaxed) > 0) {
    std::unique_lock lock(worker_.mutex_);
    if (!worker_.visit_ended_.wait_for(lock, kSearchTime, [this] { return !worker_.has_visiting_owner(); })) return {};
  }
  return take_turn(roster_.borrowers);
}

// Returns without a task only when the roster has changed.
CoreWorker::Shift::Job CoreWorker::Shift::search() {
  announce();
  tell_schedulers(&Scheduler::start_searching);
  Job job;
  auto give_up = Clock::now() + kSearchTime;
  for (Backoff backoff; is_current() && (job = find()).task == nullptr; backoff()) {
    if (Clock::now() < give_up) continue;
    sleep();
    give_up = Clock::now() + kSearchTime;
  }
  tell_schedulers(&Scheduler::stop_searching);
  return job;
}

void CoreWorker::Shift::sleep() {
  worker_.site_.arena.records().flush(spent_);
  worker_.bell_->sleep([this] {
    tell_schedulers(&Scheduler::start_sleeping);
    bool work = !is_current();
    for_each_seat([&](const Seat& seat) { work |= seat.may_have_work(); });
    return work;
  });
  tell_schedulers(&Scheduler::stop_sleeping);
}

inline void CoreWorker::Shift::run_chain(Job job) {
  TaskFlow& flow = *job.seat->flow;
  const bool alone = roster_.owners.size() == 1 && &roster_.owners.front() == job.seat;
  const bool exclusive = alone && roster_.borrowers.empty();
  running = &flow;
  for (int length = 1; job.task != nullptr; ++length) {
    Outcome outcome;
    activity_.begin(*job.task);
    const bool ran = run(*job.seat, *job.task, outcome);
    activity_.end();
    if (!ran) break;
    const bool go_on = alone && length < kLongestChain && !relieved_ && is_current();
    job.task = flow.finish_on(core, *job.task, std::move(outcome), spent_, go_on);
  }
  running = nullptr;
  if (!exclusive) flow.announce();
}

// False if the task has been set aside, to come again.
inline bool CoreWorker::Shift::run(const CoreSeat& seat, TaskRecord& task, Outcome& outcome) {
  try {
    if (unpinned_) std::rethrow_exception(unpinned_);
    seat.flow->check(task);
    const auto at_hand = [](const Access& access) { return access.data->ready_on_host(access.mode); };
    if (!std::ranges::all_of(task.accesses(), at_hand) && !prepare_on_host(task)) return false;
    if (task.extras || seat.flow->monitor().active()) {
      run_closely(seat, task);
    } else {
      call_body(seat, task, seat.cpus);
    }
  } catch (...) {
    outcome = TaskFlow::fail(task);
  }
  return true;
}

void CoreWorker::Shift::run_closely(const CoreSeat& seat, TaskRecord& task) {
  TaskFlow& flow = *seat.flow;
  if (!task.whole_lease()) {
    const Monitor::Scope scope(flow.monitor(), task, seat.worker, 1, !flow.scheduler().is_plain(task));
    return call_body(seat, task, seat.cpus);
  }
  hold_.reset();  // The team's claim interrupts this core, or relieves this thread.
  Team({flow, seat.worker, worker_.site_, activity_, [this] { relieve(); }}).run([&](const CpuSet& cpus) {
    const Monitor::Scope scope(flow.monitor(), task, seat.worker, cpus.size(), false);
    call_body(seat, task, cpus);
  });
}

void CoreWorker::Shift::let_go() {
  hold_.reset();
  end_visit();
  relieve();
}

// It keeps to its core if that is still the context's own, and borrows one only if it has to.
bool CoreWorker::Shift::take_cores() {
  const auto owns = [this](const Seat& seat) { return seat.flow.get() == running; };
  if (is_current() && std::ranges::any_of(roster_.owners, owns) && visit(worker_)) return true;
  std::vector<Worker> workers = running->workers();
  std::erase_if(workers, [](const Worker& worker) { return worker.kind != DeviceKind::cpu; });
  std::ranges::stable_sort(workers, {}, [this](const Worker& w) { return std::pair(w.borrowed, w.id != core); });
  return std::ranges::any_of(workers, [this](const Worker& worker) {
    return visit(worker_.site_.cores[static_cast<std::size_t>(worker.id)]);
  });
}

void CoreWorker::Shift::leave_leases() {
  pinned_.reset();
  Berth::Guest(worker_.site_.berth).settle();
}

bool CoreWorker::Shift::visit(CoreWorker& host) {
  if (!host.admit(*running)) return false;
  host_ = &host;
  visitor_ = running;
  pin(host.cpu_);
  hold_.emplace(worker_.site_.occupancy, CpuSet::of({host.cpu_}), false);
  return true;
}

void CoreWorker::Shift::end_visit() {
  if (host_ != nullptr) std::exchange(host_, nullptr)->dismiss(visitor_);
}

void CoreWorker::Shift::relieve() {
  if (std::exchange(relieved_, true)) return;
  const std::scoped_lock lock(worker_.mutex_);
  worker_.hire();
}

// A thread that cannot be held to its core fails its tasks, rather than run them outside their lease.
void CoreWorker::Shift::pin(int cpu) try {
  if (std::exchange(pinned_, cpu) != cpu) worker_.site_.pin(CpuSet::of({cpu}));
} catch (const Error&) {
  unpinned_ = std::current_exception();
}

}  // namespace smlease::detail
