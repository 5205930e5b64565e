#pragma once

#include <smlease/experiments/results/rows.hpp>

#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::experiments {

/// What changed between two sets of results, for the tenants that have the same point, label and name in both. A
/// figure has changed if Welch's test says so at 95% and it moved by more than `least_change`, a share of its old
/// value.
[[nodiscard]] std::string compare(const std::vector<Summary>& before, const std::vector<Summary>& after,
                                  double least_change);

/// Every figure of one label beside the same of another, at each point of one set of results. Both saw the same
/// arrivals in each repeat, so the test is the paired one.
[[nodiscard]] std::string compare_labels(const std::vector<Summary>& summaries, const std::string& first,
                                         const std::string& second, double least_change);

}  // namespace smlease::experiments

#pragma GCC visibility pop
