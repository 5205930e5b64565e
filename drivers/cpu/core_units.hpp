// A ledger numbers a machine's cores by their places in its list, where neighbours in the hardware are neighbours.
#pragma once

#include <smlease/drivers/machine.hpp>
#include <smlease/partition/arbitration/ledger.hpp>

namespace smlease::detail {

/// Its groups are the cores that share a cache and a NUMA node.
[[nodiscard]] Ledger core_ledger(const Machine& machine);

/// The operating system's numbers of those cores, or of all.
[[nodiscard]] CpuSet to_cpus(const Units& units, const Machine& machine);
[[nodiscard]] CpuSet all_cpus(const Machine& machine);

/// Leaves out the cores that the machine lacks.
[[nodiscard]] Units to_units(const CpuSet& cpus, const Machine& machine);

/// Throws `ResourceError` for a core that the machine lacks.
[[nodiscard]] Amount<Units> core_units(const Amount<CpuSet>& cpus, const Machine& machine);

}  // namespace smlease::detail
