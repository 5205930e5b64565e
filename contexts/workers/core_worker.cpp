#include <smlease/contexts/workers/core_worker.hpp>

#include <smlease/common/error.hpp>
#include <smlease/contexts/workers/team.hpp>

#include <algorithm>
#include <optional>
#include <utility>

namespace smlease::detail {
namespace {

// Waking a thread takes tens of microseconds, so a core looks for work for a while before it sleeps.
constexpr std::chrono::microseconds kSearchTime{250};

// A chain of successors is run without going through a queue, but lets other tasks in this often.
constexpr int kLongestChain = 256;

}  // namespace

/// One thread's time in charge of the core.
class CoreWorker::Shift final : public CoreRole {
 public:
  explicit Shift(CoreWorker& worker) : worker_(worker) { core = worker.id_; }
  Shift(const Shift&) = delete;
  Shift& operator=(const Shift&) = delete;
  ~Shift() override { worker_.arena_.records().flush(spent_); }

  void work() {
    const Scope scope(*this);
    pin(CpuSet::of({worker_.cpu_}));
    forgo_openmp();
    while (!relieved_ && (is_current() || read_roster())) {
      Job job = find();
      if (job.task == nullptr) job = search();
      if (job.task != nullptr) run_chain(job);
    }
    announce();
  }

  [[nodiscard]] bool may_wait() const override { return true; }

  [[nodiscard]] std::span<const Access> accesses() const override {
    return task_ != nullptr ? task_->accesses() : std::span<const Access>();
  }

  void before_waiting() override {
    ++waits_;
    hold_.reset();
    relieve();
  }

  // The core may have left the context meanwhile. Then the task ends on the cores that the context has now.
  void after_waiting() override {
    if (--waits_ > 0) return;
    const CpuSet cpus = running == nullptr || is_current() ? CpuSet() : own_cores(*running);
    if (!cpus.empty() && !cpus.contains(pinned_)) pin(cpus);
    hold_.emplace(worker_.occupancy_, pinned_, false);
  }

 private:
  struct Job {
    CoreSeat* seat = nullptr;
    TaskRecord* task = nullptr;
  };

  void relieve() {
    if (std::exchange(relieved_, true)) return;
    const std::scoped_lock lock(worker_.mutex_);
    worker_.hire();
  }

  // A thread that cannot be held to its core fails its tasks, rather than run them outside their lease.
  void pin(const CpuSet& cpus) {
    pinned_ = cpus;
    try {
      worker_.pin_(cpus);
    } catch (const Error&) {
      unpinned_ = std::current_exception();
    }
  }

  [[nodiscard]] bool is_current() const { return worker_.version_.load() == version_; }

  [[nodiscard]] bool read_roster() {
    announce();
    // Tasks that this core was moving to its deque when it lost its seat may have escaped a closing context's notice.
    for_each_seat([](Seat& seat) {
      if (seat.flow->closing() && !seat.flow->drained()) seat.flow->reseat({});
    });
    // A task that wants the whole lease waits for this. One that asks later changes the version again.
    hold_.reset();
    version_ = worker_.version_;
    hold_.emplace(worker_.occupancy_, pinned_, false);

    const Roster previous = std::move(roster_);  // Its contexts may go with it, which must not be under the lock.
    const std::scoped_lock lock(worker_.mutex_);
    roster_ = worker_.roster_;
    worker_.followed_ = version_;
    return !worker_.stopping_;
  }

  template <class Action>
  void for_each_seat(Action action) {
    std::ranges::for_each(roster_.owners, action);
    std::ranges::for_each(roster_.borrowers, action);
  }

  void tell_schedulers(void (Scheduler::*news)()) {
    for_each_seat([news](Seat& seat) { (seat.flow->scheduler().*news)(); });
  }

  void announce() {
    for_each_seat([](Seat& seat) { seat.flow->announce(); });
  }

  // Serves the first seat with work, and moves it behind its equals.
  [[nodiscard]] static Job take_turn(std::vector<CoreSeat>& seats) {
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

  [[nodiscard]] Job find() {
    if (const Job job = take_turn(roster_.owners); job.task != nullptr || roster_.borrowers.empty()) {
      if (job.task != nullptr) owners_idle_since_ = kNever;
      return job;
    }
    const auto now = Clock::now();
    owners_idle_since_ = std::min(owners_idle_since_, now);
    // An owner's inbox is not looked into on every call, so finding nothing does not mean that it has nothing.
    if (now - owners_idle_since_ < roster_.linger || std::ranges::any_of(roster_.owners, &Seat::may_have_work))
      return {};
    return take_turn(roster_.borrowers);
  }

  // Returns without a task only when the roster has changed.
  [[nodiscard]] Job search() {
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

  void sleep() {
    worker_.arena_.records().flush(spent_);
    worker_.bell_->sleep([this] {
      tell_schedulers(&Scheduler::start_sleeping);
      bool work = !is_current();
      for_each_seat([&](const Seat& seat) { work |= seat.may_have_work(); });
      return work;
    });
    tell_schedulers(&Scheduler::stop_sleeping);
  }

  void run_chain(Job job) {
    TaskFlow& flow = *job.seat->flow;
    const bool alone = roster_.owners.size() == 1 && &roster_.owners.front() == job.seat;
    const bool exclusive = alone && roster_.borrowers.empty();
    running = &flow;
    for (int length = 1; job.task != nullptr; ++length) {
      Outcome outcome;
      task_ = job.task;
      const bool ran = run(*job.seat, *job.task, outcome);
      task_ = nullptr;
      if (!ran) break;
      const bool go_on = alone && length < kLongestChain && !relieved_ && is_current();
      job.task = flow.finish_on(core, *job.task, std::move(outcome), spent_, go_on);
    }
    running = nullptr;
    if (!exclusive) flow.announce();
  }

  // False if the task has been set aside, to come again.
  [[nodiscard]] bool run(const CoreSeat& seat, TaskRecord& task, Outcome& outcome) {
    try {
      if (unpinned_) std::rethrow_exception(unpinned_);
      seat.flow->check(task);
      const auto at_hand = [](const Access& access) { return access.data->ready_on_host(access.mode); };
      if (!std::ranges::all_of(task.accesses(), at_hand) && !prepare_on_host(task)) return false;
      if (task.extras || seat.flow->monitor().active()) {
        run_closely(seat, task);
      } else {
        call(seat, task, seat.cpus);
      }
    } catch (...) {
      outcome = TaskFlow::fail(task);
    }
    return true;
  }

  void run_closely(const CoreSeat& seat, TaskRecord& task) {
    TaskFlow& flow = *seat.flow;
    if (!task.whole_lease()) {
      const Monitor::Scope scope(flow.monitor(), task, seat.worker, 1, !flow.scheduler().is_plain(task));
      return call(seat, task, seat.cpus);
    }
    hold_.reset();  // The team's claim interrupts this core, or relieves this thread.
    Team({flow, seat.worker, worker_.occupancy_, worker_.pin_, [this] { relieve(); }}).run([&](const CpuSet& cpus) {
      const Monitor::Scope scope(flow.monitor(), task, seat.worker, cpus.size(), false);
      call(seat, task, cpus);
    });
  }

  static void call(const CoreSeat& seat, TaskRecord& task, const CpuSet& cpus) {
    CpuTask view({seat.worker, task.accesses(), task.values()}, cpus);
    task.codelet->bodies.cpu(view);
  }

  CoreWorker& worker_;
  CpuSet pinned_;
  std::optional<Occupancy::Hold> hold_;
  int waits_ = 0;
  Roster roster_;
  const TaskRecord* task_ = nullptr;
  std::uint64_t version_ = 0;
  bool relieved_ = false;
  std::exception_ptr unpinned_;
  Clock::time_point owners_idle_since_ = kNever;
  TaskBatch spent_;
};

CoreWorker::CoreWorker(WorkerId id, int cpu, const Pin& pin, TaskArena& arena, Occupancy& occupancy)
    : id_(id), cpu_(cpu), pin_(pin), arena_(arena), occupancy_(occupancy) {
  occupancy.enrol(cpu, [this] {
    ++version_;
    bell_->ring();
  });
}

CoreWorker::~CoreWorker() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    ++version_;
  }
  vacated_.notify_all();
  bell_->ring();
  for (std::thread& thread : threads_) thread.join();
}

std::uint64_t CoreWorker::assign(Roster roster) {
  const std::scoped_lock lock(mutex_);
  std::swap(roster_, roster);
  const std::uint64_t version = ++version_;
  if (threads_.empty()) hire();
  bell_->ring();
  return version;
}

// Finds a thread to take charge of the core.
void CoreWorker::hire() {
  vacant_ = true;  // First: if no thread can be made, the one that asked comes back.
  if (spares_ == 0) {
    threads_.emplace_back([this] {
      while (take_over()) Shift(*this).work();
    });
  }
  vacated_.notify_one();
}

bool CoreWorker::take_over() {
  std::unique_lock lock(mutex_);
  ++spares_;
  vacated_.wait(lock, [this] { return vacant_ || stopping_; });
  --spares_;
  vacant_ = false;
  return !stopping_;
}

}  // namespace smlease::detail
