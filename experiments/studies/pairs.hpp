#pragma once

#include <smlease/experiments/studies/study.hpp>

#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::experiments {

/// Runs every pair of some workloads, unpartitioned and on half the machine each, and shows who slows whom. With no
/// workloads it takes five that press on different resources. The overrides address tenants called `a` and `b`.
[[nodiscard]] StudyResult run_pairs(Runner& runner, const Catalog& catalog, std::vector<std::string> workloads,
                                    const std::vector<std::string>& overrides, const StudyOptions& options);

}  // namespace smlease::experiments

#pragma GCC visibility pop
