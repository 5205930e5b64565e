#pragma once

#include <smlease/drivers/machine.hpp>
#include <smlease/experiments/input/scenario.hpp>

#include <string>

namespace smlease::experiments {

/// The machine on one line.
[[nodiscard]] std::string machine_line(const Machine& machine);

/// For `smlease info`.
[[nodiscard]] std::string describe_machine(const Machine& machine);

/// For `smlease list`.
[[nodiscard]] std::string describe_catalog(const Catalog& catalog);

/// For `smlease check`: what would run, and on which leases.
[[nodiscard]] std::string describe_plan(const Scenario& scenario, const Machine& machine);

}  // namespace smlease::experiments
