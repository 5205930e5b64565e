#include <smlease/drivers/tenants/core_shares.hpp>

#include <smlease/common/error.hpp>
#include <smlease/drivers/cpu/affinity.hpp>

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <set>
#include <string>
#include <system_error>
#include <utility>

namespace smlease::detail {
namespace {

void hold_thread(pid_t thread, const CoreShare& share) {
  set_thread_affinity(share.cpus, thread);
  const sched_param no_priority{};
  if (share.has_loan && sched_setscheduler(thread, SCHED_IDLE, &no_priority) != 0) {
    throw ResourceError("cannot lower a borrower's priority: " + std::generic_category().message(errno));
  }
}

std::optional<std::string> tenant_variable_of(pid_t process) {
  const std::string prefix = fmt::format("{}=", TenantId::kVariable);
  std::ifstream environment(fmt::format("/proc/{}/environ", process));
  for (std::string entry; std::getline(environment, entry, '\0');) {
    if (entry.starts_with(prefix)) return entry.substr(prefix.size());
  }
  return std::nullopt;
}

// The environment finds the processes whose parents have ended, and descent those that have cleared their environment.
ProcessTree tree_of(const Tenant& tenant) {
  return {
      .is_root = [id = tenant.id.to_string(), first = tenant.pid](
                     pid_t process) { return tenant_variable_of(process).value_or(process == first ? id : "") == id; },
      .keeps_child = [](pid_t child) { return !tenant_variable_of(child); }};
}

}  // namespace

// A thread that has not been moved yet may start another, so this goes round until it finds none in the wrong place.
void move_threads(const ProcessTree& program, const CpuSet& from, const CoreShare& to) {
  std::set<pid_t> seen;
  for (bool moved_any = true; std::exchange(moved_any, false);) {
    for (const pid_t thread : program.threads()) {
      if (!seen.insert(thread).second) continue;
      const CpuSet cpus = thread_affinity(thread);
      const bool stays = cpus == to.cpus || (cpus != from && to.cpus.contains(cpus));  // It may have pinned itself.
      try {
        hold_thread(thread, {stays ? cpus : to.cpus, to.has_loan});
      } catch (const ResourceError&) {
        if (!thread_affinity(thread).empty()) throw;  // Otherwise it has just ended.
      }
      moved_any |= !stays;
    }
  }
}

CoreShare core_share(const Tenant& tenant, std::span<const Tenant> tenants) {
  CpuSet unheld = tenant.allowed_cpus;
  CpuSet lent;
  for (const Tenant& other : tenants) {
    if (other.id == tenant.id) continue;
    unheld = unheld - other.reserved.cpus;
    if (other.lends && tenant.borrows) lent = lent | (other.lease.cpus & tenant.allowed_cpus);
  }
  return {(tenant.lease.cpus.empty() ? unheld : tenant.lease.cpus) | lent, !lent.empty()};
}

void hold_this_thread(const CoreShare& share) { hold_thread(0, share); }

void move_programs(std::span<const Tenant> before, std::span<const Tenant> after) {
  for (const Tenant& tenant : after) {
    const auto earlier = std::ranges::find(before, tenant.id, &Tenant::id);
    if (tenant.is_runtime || earlier == before.end()) continue;
    const CoreShare from = core_share(*earlier, before);
    const CoreShare to = core_share(tenant, after);
    // Nobody has moved a borrower off the cores of a lender that has ended.
    const bool is_misplaced = from != to || !to.cpus.contains(thread_affinity(tenant.pid));
    if (is_misplaced && !to.cpus.empty()) move_threads(tree_of(tenant), from.cpus, to);
  }
}

}  // namespace smlease::detail
