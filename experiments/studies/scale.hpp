#pragma once

#include <smlease/experiments/studies/study.hpp>

#include <span>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::experiments {

/// Times one workload on leases of growing size: SMs if it uses a GPU, and otherwise cores. `workload` is YAML, such
/// as "gemm" or "{kind: gemm, n: 2048}". The overrides address a tenant called `a`.
[[nodiscard]] StudyResult run_scale(Runner& runner, const Catalog& catalog, const std::string& workload,
                                    const std::vector<std::string>& overrides, const StudyOptions& options);

/// The position of the first throughput that comes within 10% of the best.
[[nodiscard]] std::size_t knee_of(std::span<const double> throughputs);

}  // namespace smlease::experiments

#pragma GCC visibility pop
