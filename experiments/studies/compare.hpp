#pragma once

#include <smlease/experiments/results/rows.hpp>

#include <string>
#include <vector>

namespace smlease::experiments {

/// What changed between two sets of results, for the tenants that have the same point, label and name in both. A
/// figure has changed if Welch's test says so at 95% and it moved by more than `least_change`, a share of its old
/// value.
[[nodiscard]] std::string compare(const std::vector<Summary>& before, const std::vector<Summary>& after,
                                  double least_change);

}  // namespace smlease::experiments
