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

}  // namespace

std::vector<Ledger> make_ledgers(const Machine& machine) {
  std::vector<Units> caches;
  for (std::size_t i = 0; i < machine.cores.size(); ++i) {
    const Core& core = machine.cores[i];
    const Core& previous = machine.cores[i == 0 ? 0 : i - 1];
    if (i == 0 || core.cache != previous.cache || core.numa_node != previous.numa_node) caches.emplace_back();
    caches.back().insert(static_cast<int>(i));
  }
  std::vector<Units> devices(machine.opencl.size());
  for (std::size_t i = 0; i < devices.size(); ++i) devices[i].insert(static_cast<int>(i));

  std::vector<Ledger> ledgers{{"cores", std::move(caches)}, {"OpenCL devices", std::move(devices)}};
  for (const DeviceInfo& gpu : machine.gpus) {
    ledgers.emplace_back("SMs", std::vector<Units>(gpu.groups.begin(), gpu.groups.end()));
  }
  return ledgers;
}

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

CpuSet to_cpus(const Units& units, const Machine& machine) {
  CpuSet cpus;
  for (const int unit : units) cpus.insert(machine.cores[unit].id);
  return cpus;
}

}  // namespace smlease::detail
