#pragma once

#include <smlease/drivers/machine.hpp>
#include <smlease/experiments/input/scenario.hpp>

#pragma GCC visibility push(default)

namespace smlease::experiments {

/// Plans every trial and sizes every workload, so that whatever would be refused is refused before anything runs.
void check_fits(const Scenario& scenario, const Machine& machine);

}  // namespace smlease::experiments

#pragma GCC visibility pop
