#include <smlease/drivers/cpu/core_units.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <utility>
#include <vector>

namespace smlease::detail {

Ledger core_ledger(const Machine& machine) {
  std::vector<Units> caches;
  for (std::size_t i = 0; i < machine.cores.size(); ++i) {
    const Core& core = machine.cores[i];
    const Core& previous = machine.cores[i == 0 ? 0 : i - 1];
    if (i == 0 || core.cache != previous.cache || core.numa_node != previous.numa_node) caches.emplace_back();
    caches.back().insert(static_cast<int>(i));
  }
  return {"cores", std::move(caches)};
}

CpuSet to_cpus(const Units& units, const Machine& machine) {
  CpuSet cpus;
  for (const int unit : units) cpus.insert(machine.cores[unit].id);
  return cpus;
}

CpuSet all_cpus(const Machine& machine) {
  return to_cpus(Units::range(0, static_cast<int>(machine.cores.size())), machine);
}

Units to_units(const CpuSet& cpus, const Machine& machine) {
  Units units;
  for (int unit = 0; unit < std::ssize(machine.cores); ++unit) {
    if (cpus.contains(machine.cores[unit].id)) units.insert(unit);
  }
  return units;
}

Amount<Units> core_units(const Amount<CpuSet>& cpus, const Machine& machine) {
  return in_units(cpus, [&](const CpuSet& named) {
    const CpuSet known = all_cpus(machine);
    if (known.contains(named)) return to_units(named, machine);
    throw ResourceError(
        fmt::format("core {} is not among the runtime's: {}", (named - known).front(), known.to_string()));
  });
}

}  // namespace smlease::detail
