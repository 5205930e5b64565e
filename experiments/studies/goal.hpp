#pragma once

#include <smlease/experiments/input/scenario.hpp>
#include <smlease/experiments/results/rows.hpp>
#include <smlease/experiments/studies/search.hpp>

#include <cstddef>
#include <string>
#include <vector>

namespace smlease::experiments {

/// What a split should achieve. A figure is a run's metric, such as "stp", or a tenant's, such as "serve.p99_us".
class Goal {
 public:
  /// `objective` is a figure, to be made as good as can be. Each requirement is such as "serve.relative_p99<=1.25".
  /// Throws `UsageError` for a figure that `trial` does not have.
  Goal(const std::string& objective, const std::vector<std::string>& requirements, const Trial& trial);

  /// Of one trial's summaries, which are in the order of its tenants.
  [[nodiscard]] Score score(const std::vector<Summary>& tenants) const;

  /// The figures that the goal names, the objective first, and their values as a table shows them.
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] std::vector<std::string> figures(const std::vector<Summary>& tenants) const;

  /// Whether one of them is a percentile that cannot be trusted.
  [[nodiscard]] bool too_few_samples(const std::vector<Summary>& tenants) const;

 private:
  struct Term {
    std::string name{};
    std::size_t tenant = 0;
    std::size_t metric = 0;
    double sign = 1;  ///< Makes lower better.
    double bound = 0;
  };

  static Term figure(std::string_view name, const Trial& trial);

  std::vector<Term> terms_;
};

}  // namespace smlease::experiments
