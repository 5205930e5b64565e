#pragma once

#include "support/cpu_cases.hpp"

#include <smlease/smlease.hpp>

namespace bench {

namespace sl = smlease;

inline const sl::Codelet kTally{"tally", sl::on_cpu([](sl::CpuTask&, std::uint64_t number) { tally(number); })};

/// The variant is the name of a policy.
class Smlease final : public Runner {
 public:
  explicit Smlease(const Request& request)
      : runtime({.cpus = request.count, .gpus = 0, .opencl = 0}),
        context(runtime.context({.cpus = request.count, .policy = request.variant})) {}

  double run_independent(std::uint64_t count) override;
  double run(Graph& graph) override;

  const sl::Runtime runtime;
  const sl::Context context;
};

/// What speed must not cost: parallelism, promptness, idle power and memory.
[[nodiscard]] Cases price_cases();

[[nodiscard]] Cases operation_cases();

}  // namespace bench
