#include <smlease/contexts/workers/team.hpp>

#include <omp.h>

#include <thread>
#include <utility>

namespace smlease::detail {
namespace {

// The other threads of a team cannot let go of its cores, so for them to wait could be for ever.
void forbid_waiting() {
  thread_local ThreadRole role;
  thread_local const ThreadRole::Scope scope(role);
}

}  // namespace

void forgo_openmp() { omp_set_num_threads(1); }

CpuSet own_cores(const TaskFlow& flow) {
  CpuSet cpus;
  for (const Worker& worker : flow.workers()) {
    if (worker.kind == DeviceKind::cpu && !worker.borrowed) cpus.insert(worker.index);
  }
  return cpus;
}

Team::Team(Setup setup) : setup_(std::move(setup)), cpus_(CpuSet::of({setup_.worker.index})) {
  core = setup_.worker.id;
  running = &setup_.flow;
}

void Team::run(const std::function<void(const CpuSet&)>& body) {
  claim();
  std::thread([&] {
    const Scope scope(*this);
    assemble();
    try {
      if (!failure_) body(cpus_);
    } catch (...) {
      failure_ = std::current_exception();
    }
  }).join();
  hold_.reset();
  if (failure_) std::rethrow_exception(failure_);
}

// The lease may change during the wait. If it has no core left, the task ends on those that it had last.
void Team::claim() {
  for (CpuSet wanted = own_cores(setup_.flow);;) {
    if (!wanted.empty()) cpus_ = wanted;
    if (!cpus_.contains(setup_.worker.index)) setup_.relieve();
    hold_.emplace(setup_.occupancy, cpus_, true);
    wanted = own_cores(setup_.flow);
    if (wanted.empty() || wanted == cpus_) return;
    hold_.reset();
  }
}

// Every thread may use all of the cores. Giving each its own would make them change places, and each move waits a time
// slice for a thread that spins there.
// ThreadSanitizer does not see OpenMP's barriers, so the mutex orders what the threads do, and they read only `this`.
[[gnu::no_sanitize("thread")]] void Team::assemble() {
  pin();
  if (omp_get_level() > 0) return;
  omp_set_dynamic(0);
  omp_set_num_threads(cpus_.size());
#pragma omp parallel
  pin();  // They may be from before a resize, or have been placed by OMP_PROC_BIND.
  const std::scoped_lock lock(mutex_);
}

void Team::pin() {
  if (ThreadRole::current() == nullptr) forbid_waiting();
  const std::scoped_lock lock(mutex_);
  try {
    setup_.pin(cpus_);
  } catch (...) {
    failure_ = std::current_exception();
  }
}

void Team::before_waiting() {
  if (waits_++ > 0) return;
  hold_.reset();
  setup_.relieve();
}

void Team::after_waiting() {
  if (--waits_ > 0) return;
  const CpuSet before = cpus_;
  claim();
  if (cpus_ != before) assemble();
}

}  // namespace smlease::detail
