#include <smlease/contexts/leasing/pools.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace smlease::detail {
namespace {

template <class Set, class Convert>
Amount<Units> convert(const Amount<Set>& amount, Convert members) {
  if (const auto* set = std::get_if<Set>(&amount.value)) return members(*set);
  if (const auto* count = std::get_if<int>(&amount.value)) return *count;
  return all;
}

Units to_units(const CpuSet& cpus, const Machine& machine) {
  Units units;
  for (const int cpu : cpus) {
    const auto core = std::ranges::find(machine.cores, cpu, &Core::id);
    if (core == machine.cores.end()) {
      const CpuSet known = to_cpus(Units::range(0, static_cast<int>(machine.cores.size())), machine);
      throw ResourceError(fmt::format("core {} is not among the runtime's: {}", cpu, known.to_string()));
    }
    units.insert(static_cast<int>(core - machine.cores.begin()));
  }
  return units;
}

std::vector<Ledger> make_ledgers(const Machine& machine) {
  std::vector<Units> caches;
  for (std::size_t i = 0; i < machine.cores.size(); ++i) {
    const Core& core = machine.cores[i];
    const Core& previous = machine.cores[i == 0 ? 0 : i - 1];
    if (i == 0 || core.cache != previous.cache || core.numa_node != previous.numa_node) caches.emplace_back();
    caches.back().insert(static_cast<int>(i));
  }
  std::vector<Ledger> ledgers{{"cores", std::move(caches)}, {"OpenCL devices", {}}};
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
  const auto same_numbers = [](const auto& set) { return Units(set); };
  const auto add_gpu = [&](int gpu, const Amount<SmSet>& sms) {
    if (!sms.named()) return;
    Amount<Units> amount = convert(sms, same_numbers);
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
    amounts.emplace_back(kCorePool, convert(request.cpus, [&](const CpuSet& cpus) { return to_units(cpus, machine); }));
  }
  if (request.opencl.named()) amounts.emplace_back(kOpenClPool, convert(request.opencl, same_numbers));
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

CpuSet to_cpus(const Units& units, const Machine& machine) {
  CpuSet cpus;
  for (const int unit : units) cpus.insert(machine.cores[unit].id);
  return cpus;
}

Pools::Pools(const Machine& machine) : machine_(machine) {
  for (Ledger& ledger : make_ledgers(machine)) arbiters_.emplace_back(std::move(ledger));
}

Pools::Drafts Pools::draft_all() const {
  Drafts drafts;
  for (std::size_t pool = 0; pool < size(); ++pool) drafts.emplace(pool, ledger(pool));
  return drafts;
}

Pools::Drafts Pools::draft_with(const ContextState& context) const {
  const ContextOptions& options = context.options;
  Drafts drafts = draft_all();
  for (auto& [pool, draft] : drafts) {
    const bool trades = pool != kOpenClPool;
    draft.open(context.id, {.parent = context.parent ? std::optional(context.parent->id) : std::nullopt,
                            .shares = options.shares,
                            .lends = trades && options.lends,
                            .borrows = trades && options.borrows,
                            .borrow_priority = options.borrow_priority,
                            .tolerance = options.tolerance});
  }
  return drafts;
}

void Pools::assign(Drafts& drafts, std::span<const ContextRequest> requests) {
  try {
    std::map<std::size_t, std::vector<Ledger::Ask>> asks;
    for (const auto& [context, lease] : requests) {
      for (auto& [pool, amount] : by_pool(*lease, context->options.gpu, machine_)) {
        auto& list = asks[pool];
        if (std::ranges::count(list, context->id, &Ledger::Ask::holder) > 0) {
          throw UsageError(fmt::format("context '{}' is given two amounts of one resource", context->options.name));
        }
        list.push_back({context->id, std::move(amount)});
      }
    }
    for (const auto& [pool, list] : asks) drafts.try_emplace(pool, ledger(pool)).first->second.assign(list);
  } catch (const ResourceError& error) {
    if (requests.size() > 1) throw;
    throw ResourceError(fmt::format("context '{}': {}", requests.front().context->options.name, error.what()));
  }
}

Pools::Versions Pools::adopt(Drafts& drafts) {
  Versions versions;
  for (auto& [pool, draft] : drafts) versions.emplace_back(pool, arbiters_[pool].adopt(draft));
  return versions;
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
