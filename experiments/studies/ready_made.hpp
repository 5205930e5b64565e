#pragma once

#include <smlease/drivers/machine.hpp>
#include <smlease/experiments/input/scenario.hpp>

#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::experiments {

/// A service beside a batch job, fitted to the machine so that it takes well under 30 s.
[[nodiscard]] Node builtin_scenario(const Machine& machine);

/// A workload from the command line: YAML, or the short form "gemm:n=2048,k=64".
[[nodiscard]] Node workload_argument(const std::string& argument);

/// Gives a scenario a sweep over one more field.
void add_sweep(Node& scenario, const std::string& path, std::vector<Node> values);

}  // namespace smlease::experiments

#pragma GCC visibility pop
