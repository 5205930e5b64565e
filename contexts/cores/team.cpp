#include <smlease/contexts/cores/team.hpp>

#include <smlease/common/threading/start_thread.hpp>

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

Team::Team(Setup setup) : CoreRole(setup.worker.id, setup.activity), setup_(std::move(setup)) {
  running = &setup_.flow;
}

void Team::run(const std::function<void(const CpuSet&)>& body) {
  if (const auto error = await_cores()) std::rethrow_exception(error);
  start_thread("for a task on the whole lease", [&] {
    const Scope scope(*this);
    setup_.activity.enter_thread(task()->extras->submitter);
    state_.emplace(setup_.site.pin, setup_.defaults);
    assemble();
    try {
      if (!failure_) body(cpus_);
    } catch (...) {
      failure_ = std::current_exception();
    }
    state_.reset();
  }).join();
  setup_.activity.enter_thread();
  core_lock_.reset();
  if (failure_) std::rethrow_exception(failure_);
}

void Team::let_go() {
  setup_.hand_over();  // First, as it may throw.
  core_lock_.reset();
}

// The lease may change during the wait for the cores.
bool Team::take_cores() {
  for (CpuSet wanted = own_cores(setup_.flow); !wanted.empty(); core_lock_.reset()) {
    if (!wanted.contains(setup_.worker.index)) setup_.hand_over();
    if (setup_.exclusive) core_lock_.emplace(setup_.site.occupancy, wanted, true);
    if (const CpuSet held = std::exchange(wanted, own_cores(setup_.flow)); held != wanted) continue;
    if (std::exchange(cpus_, wanted) != wanted && state_) assemble();
    return true;
  }
  return false;
}

void Team::leave_leases() {
  cpus_ = {};
  if (state_) state_->release();
  HelperAffinity::Follower(setup_.site.helper_affinity).follow();
}

// Every thread may use all of the cores. Giving each its own would make them change places, and each move waits a time
// slice for a thread that spins there.
// ThreadSanitizer does not see OpenMP's barriers, so the mutex orders what the threads do, and they read only `this`.
void Team::assemble() {
  state_->confine(cpus_);
  pin();
  for (const OpenMpLibrary& library : state_->libraries().openmp) {
    // LLVM's may give it threads that others have used.
    if (!library.is_in_region()) library.run_region([](void* team) { static_cast<Team*>(team)->pin(); }, this);
  }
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
