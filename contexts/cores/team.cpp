#include <smlease/contexts/cores/team.hpp>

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

// Those that a context has in its own right.
CpuSet own_cores(const TaskFlow& flow) {
  CpuSet cpus;
  for (const Worker& worker : flow.workers()) {
    if (worker.kind == DeviceKind::cpu && !worker.borrowed) cpus.insert(worker.index);
  }
  return cpus;
}

}  // namespace

void forgo_openmp() { omp_set_num_threads(1); }

Team::Team(Setup setup) : CoreRole(setup.worker.id, setup.activity), setup_(std::move(setup)) {
  running = &setup_.flow;
}

void Team::run(const std::function<void(const CpuSet&)>& body) {
  if (const auto error = await_cores()) std::rethrow_exception(error);
  begun_ = true;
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

void Team::let_go() {
  hold_.reset();
  setup_.hand_over();
}

// The lease may change during the wait for the cores.
bool Team::take_cores() {
  for (CpuSet wanted = own_cores(setup_.flow); !wanted.empty(); hold_.reset()) {
    if (!wanted.contains(setup_.worker.index)) setup_.hand_over();
    hold_.emplace(setup_.site.occupancy, wanted, true);
    if (const CpuSet held = std::exchange(wanted, own_cores(setup_.flow)); held != wanted) continue;
    if (std::exchange(cpus_, wanted) != wanted && begun_) assemble();
    return true;
  }
  return false;
}

void Team::leave_leases() {
  cpus_ = {};
  forgo_openmp();
  HelperAffinity::Follower(setup_.site.helper_affinity).follow();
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
    setup_.site.pin(cpus_);
  } catch (...) {
    failure_ = std::current_exception();
  }
}

}  // namespace smlease::detail
