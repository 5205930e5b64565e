#include <smlease/experiments/run/program_cores.hpp>

namespace smlease::experiments {
namespace {

constexpr std::size_t kMostProgramSpans = 1000;

}  // namespace

ProgramCores::~ProgramCores() {
  for (const auto& [tenant, member] : members_) member.program->confine({});
}

void ProgramCores::add(std::size_t tenant, Program& program) {
  CpuSet most = placement_.tenants[tenant].cpus;
  for (const Placement& other : placement_.tenants) {
    if (placement_.tenants[tenant].borrows_cores() && other.lends_cores()) most = most | other.cpus;
  }
  program.prepare(most, placement_.tenants[tenant].program_gpu);
  program.keep_client_on(placement_.spare);
  members_[tenant].program = &program;
}

CpuSet ProgramCores::cores_of(std::size_t tenant) const {
  const Placement& own = placement_.tenants[tenant];
  const bool busy = members_.at(tenant).busy;
  // A closed loop is idle only outside its run, where a program that reports progress would go on by itself.
  if (!busy && trial_.tenants[tenant].arrivals.closed()) return {};
  if (!busy || !own.borrows_cores()) return own.cpus;
  CpuSet cpus = own.cpus;
  for (const auto& [index, other] : members_) {
    const Placement& theirs = placement_.tenants[index];
    const bool first = trial_.tenants[index].lease.borrow_priority > trial_.tenants[tenant].lease.borrow_priority;
    if (other.busy && theirs.borrows_cores() && first) return own.cpus;
    if (!other.busy && theirs.lends_cores()) cpus = cpus | theirs.cpus;
  }
  return cpus;
}

void ProgramCores::set_busy(std::size_t tenant, bool busy) {
  const std::scoped_lock lock(mutex_);
  members_.at(tenant).busy = busy;
  for (auto& [index, member] : members_) {
    const CpuSet cpus = cores_of(index);
    member.program->confine(cpus);
    note(member, member.busy ? cpus : CpuSet());
  }
}

void ProgramCores::note(Member& member, const CpuSet& working_on) const {
  if (working_on == member.working_on) return;
  const auto now = std::chrono::steady_clock::now();
  if (recording_ && !member.times.full_since) {
    for (const int cpu : member.working_on)
      member.times.spans.push_back({.index = cpu, .begin = member.since, .end = now});
    if (member.times.spans.size() >= kMostProgramSpans) member.times.full_since = now;
  }
  member.working_on = working_on;
  member.since = now;
}

void ProgramCores::record_busy_times() {
  const std::scoped_lock lock(mutex_);
  recording_ = true;
}

BusyTimes ProgramCores::busy_times(std::size_t tenant) const {
  const std::scoped_lock lock(mutex_);
  return members_.at(tenant).times;
}

}  // namespace smlease::experiments
