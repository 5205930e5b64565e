#include <smlease/contexts/leasing/pools.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <set>

namespace smlease::detail {
namespace {

std::vector<Ledger> make_ledgers(const Machine& machine) {
  std::vector<Ledger> ledgers{core_ledger(machine), {"OpenCL devices", {}}};
  list_opencl_devices(ledgers[kOpenClPool], machine);
  for (const DeviceInfo& gpu : machine.gpus) {
    ledgers.emplace_back("SMs", std::vector<Units>(gpu.groups.begin(), gpu.groups.end()));
  }
  return ledgers;
}

// The amounts that a request names. Throws `ResourceError` for a core or a GPU that the machine lacks.
std::vector<std::pair<std::size_t, Amount<Units>>> by_pool(const LeaseRequest& request, int own_gpu,
                                                           const Machine& machine) {
  std::vector<std::pair<std::size_t, Amount<Units>>> amounts;
  const auto add_gpu = [&](int gpu, const Amount<SmSet>& sms) {
    if (!sms.named()) return;
    Amount<Units> amount = in_units(sms);
    if (gpu >= 0 && std::cmp_less(gpu, machine.gpus.size())) {
      amounts.emplace_back(kFirstGpuPool + gpu, std::move(amount));
      return;
    }
    // None, and all that there are, can be had on a machine without a GPU too.
    const int* const count = std::get_if<int>(&amount.value);
    if (gpu == 0 && (count != nullptr ? *count == 0 : std::holds_alternative<All>(amount.value))) return;
    throw ResourceError(fmt::format("asked for SMs of GPU {}, but the runtime has {} GPUs{}{}", gpu,
                                    machine.gpus.size(), machine.gpu_problem.empty() ? "" : ": ", machine.gpu_problem));
  };
  if (request.cpus.named()) {
    amounts.emplace_back(kCorePool, core_units(request.cpus, machine));
  }
  if (request.opencl.named()) amounts.emplace_back(kOpenClPool, in_units(request.opencl));
  add_gpu(own_gpu, request.sms);
  for (const GpuRequest& other : request.gpus) add_gpu(other.gpu, other.sms);
  return amounts;
}

}  // namespace

MemoryId memory_of(const Machine& machine, DeviceKind kind, int index) {
  return static_cast<MemoryId>(1 + index + (kind == DeviceKind::opencl ? machine.gpus.size() : 0));
}

// Contexts divide a device that uses the host's cores by their leases of those, so all may have it.
void list_opencl_devices(Ledger& ledger, const Machine& machine) {
  std::vector<Units> devices;
  Units common;
  for (int i = 0; const DeviceInfo& device : machine.opencl) {
    if (device.uses_cores) common.insert(i);
    devices.push_back(Units::of({i++}));
  }
  ledger.set_units(std::move(devices), std::move(common));
}

Pools::Pools(const Hardware& hardware)
    : machine_(hardware.machine), tenant_(hardware.is_shared ? RuntimeTenant::join() : nullptr) {
  for (Ledger& ledger : make_ledgers(machine_)) {
    drafts_.push_back({ledger});
    arbiters_.emplace_back(std::move(ledger));
  }
}

void Pools::Draft::note_differences() {
  std::ranges::copy(ledger.take_changed(), std::back_inserter(differences));
  std::ranges::sort(differences);
  differences.erase(std::ranges::unique(differences).begin(), differences.end());
}

Ledger& Pools::fresh_draft(std::size_t pool) {
  Draft& draft = drafts_[pool];
  draft.note_differences();  // Those of a draft that was refused.
  draft.ledger.copy_changes(ledger(pool), draft.differences);
  draft.differences.clear();
  return draft.ledger;
}

Pools::Drafts Pools::draft_all() {
  Drafts drafts;
  for (std::size_t pool = 0; pool < size(); ++pool) drafts.emplace(pool, fresh_draft(pool));
  return drafts;
}

Pools::Drafts Pools::draft_with(const ContextState& newcomer) {
  const ContextOptions& options = newcomer.options;
  Drafts drafts = draft_all();
  for (auto& [pool, draft] : drafts) {
    const bool trades = pool != kOpenClPool;
    draft.open(newcomer.id, {.parent = newcomer.parent ? std::optional(newcomer.parent->id) : std::nullopt,
                             .shares = options.shares,
                             .lends = trades && options.lends,
                             .borrows = trades && options.borrows,
                             .borrow_priority = options.borrow_priority,
                             .tolerance = options.tolerance});
  }
  return drafts;
}

Pools::Drafts Pools::draft(std::span<const ContextRequest> requests, const ContextState* newcomer) {
  Drafts drafts;
  const auto choose = [&](const Holdings& taken) {
    drafts = newcomer != nullptr ? draft_with(*newcomer) : Drafts();
    assign(drafts, requests, taken);
    return tenant_ && takes_more(drafts) ? std::optional(holdings(drafts)) : std::nullopt;
  };
  tenant_ ? tenant_->claim(choose) : static_cast<void>(choose({}));
  return drafts;
}

void Pools::assign(Drafts& drafts, std::span<const ContextRequest> requests, const Holdings& taken) {
  try {
    std::map<std::size_t, std::vector<Ledger::Ask>> asks;
    std::set<std::pair<std::size_t, HolderId>> asked;
    for (const auto& [context, lease] : requests) {
      for (auto& [pool, amount] : by_pool(*lease, context->options.gpu, machine_)) {
        if (requests.size() + lease->gpus.size() > 1 && !asked.emplace(pool, context->id).second) {
          throw UsageError(fmt::format("context '{}' is given two amounts of one resource", context->options.name));
        }
        asks[pool].push_back({context->id, std::move(amount)});
      }
    }
    for (const auto& [pool, list] : asks) {
      if (!drafts.contains(pool)) drafts.emplace(pool, fresh_draft(pool));
    }
    for (auto& [pool, draft] : drafts) draft.avoid(units_of(taken, pool));
    for (const auto& [pool, list] : asks) drafts.at(pool).assign(list);
  } catch (const ResourceError& error) {
    if (requests.size() > 1) throw;
    throw ResourceError(fmt::format("context '{}': {}", requests.front().context->options.name, error.what()));
  }
}

Pools::Versions Pools::adopt(const Drafts& drafts) {
  Versions versions;
  for (const auto& [pool, draft] : drafts) {
    drafts_[pool].note_differences();
    versions.emplace_back(pool, arbiters_[pool].adopt(draft, changed(pool)));
  }
  const auto has_changed = [this](const auto& old) { return old.second.leased() != ledger(old.first).leased(); };
  if (tenant_ && std::ranges::any_of(drafts, has_changed)) tenant_->publish(holdings({}));
  return versions;
}

bool Pools::takes_more(const Drafts& drafts) const {
  return std::ranges::any_of(
      drafts, [this](const auto& entry) { return !ledger(entry.first).leased().contains(entry.second.leased()); });
}

Units Pools::units_of(const Holdings& holdings, std::size_t pool) const {
  if (pool == kOpenClPool) return {};
  return pool == kCorePool ? to_units(holdings.cpus, machine_)
                           : Units(holdings.sms_on(machine_.gpus[pool - kFirstGpuPool].uuid));
}

// What all the contexts would hold with those drafts.
Holdings Pools::holdings(const Drafts& drafts) const {
  const auto leased = [&](std::size_t pool) -> const Units& {
    return (drafts.contains(pool) ? drafts.at(pool) : ledger(pool)).leased();
  };
  Holdings holdings{to_cpus(leased(kCorePool), machine_)};
  for (std::size_t pool = kFirstGpuPool; pool < size(); ++pool) {
    if (!leased(pool).empty()) holdings.sms.emplace(machine_.gpus[pool - kFirstGpuPool].uuid, leased(pool));
  }
  return holdings;
}

std::vector<std::string> Pools::overlaps(HolderId context) const {
  std::vector<std::string> titles;
  if (!tenant_) return titles;
  for (const Tenant& other : tenant_->others()) {
    for (std::size_t pool = 0; pool < size(); ++pool) {
      const bool overlaps = !(units_of(other.reserved, pool) & ledger(pool).owned(context)).empty();
      if (overlaps && std::ranges::count(titles, other.title()) == 0) titles.push_back(other.title());
    }
  }
  return titles;
}

bool Pools::in_effect(const Versions& versions) const {
  return std::ranges::all_of(versions,
                             [&](const auto& entry) { return arbiters_[entry.first].in_effect(entry.second); });
}

std::vector<LeaseEvent> Pools::history() const {
  std::vector<LeaseEvent> events;
  for (std::size_t pool = kFirstGpuPool; pool < size(); ++pool) {
    std::ranges::move(arbiters_[pool].history(), std::back_inserter(events));
  }
  std::ranges::stable_sort(events, {}, &LeaseEvent::time);
  return events;
}

}  // namespace smlease::detail
