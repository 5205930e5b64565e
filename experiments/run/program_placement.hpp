// What placing a trial adds for tenants in processes of their own.
#pragma once

#include <smlease/experiments/run/placement.hpp>

#include <optional>
#include <string>

namespace smlease::experiments {

/// Completes each `program_gpu`, once the SMs have been placed.
void set_gpu_terms(const Trial& trial, const Machine& machine, TrialPlacement& placement);

/// Why the trial's mode does not suit the tenants that are programs, or those that are not.
[[nodiscard]] std::optional<std::string> why_programs_cannot_run(const Trial& trial, const TrialPlacement& placement);

}  // namespace smlease::experiments
