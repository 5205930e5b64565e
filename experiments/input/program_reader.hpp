#pragma once

#include <smlease/experiments/input/scenario.hpp>

#include <string>

#pragma GCC visibility push(default)

namespace smlease::experiments {

/// The kinds of program, as `smlease list` shows them. They have no `make`.
[[nodiscard]] const Catalog::Entries<WorkloadType>& program_types();

/// Sets the `program`, `arguments` and `files` of a tenant whose workload is one of those. `folder` is the scenario's.
void read_program(const Node& workload, const std::string& folder, Tenant& tenant);

}  // namespace smlease::experiments

#pragma GCC visibility pop
