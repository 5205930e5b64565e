#pragma once

#include <smlease/experiments/studies/study.hpp>

#include <functional>
#include <string>

#pragma GCC visibility push(default)

namespace smlease::experiments {

struct CapacityOptions {
  std::string tenant{};     ///< By default the only one that has a deadline and open arrivals.
  double percent = 99;      ///< Of its requests that must meet the deadline.
  double precision = 0.02;  ///< The search ends once the highest load is known to within this.
};

/// The highest load that `holds`, by bisection, or 0 if none that was tried does. Loads below one that holds are taken
/// to hold too.
[[nodiscard]] double highest_load(const std::function<bool(double)>& holds, double precision);

/// Finds, for each entry of a scenario's `sharing`, the highest load at which a tenant meets its deadline.
[[nodiscard]] StudyResult run_capacity(Runner& runner, const Scenario& scenario, const CapacityOptions& capacity,
                                       const StudyOptions& options);

}  // namespace smlease::experiments

#pragma GCC visibility pop
