#pragma once

#include <smlease/experiments/studies/study.hpp>

#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::experiments {

struct TuneOptions {
  std::string goal = "stp";
  std::vector<std::string> requirements{};
  std::string mode = "fixed";  ///< Or "green".
};

/// Searches for the best way to split one GPU's SMs between the tenants that use it or, if fewer than two do, the
/// cores.
[[nodiscard]] StudyResult run_tune(Runner& runner, const Scenario& scenario, const TuneOptions& tune,
                                   const StudyOptions& options);

}  // namespace smlease::experiments

#pragma GCC visibility pop
