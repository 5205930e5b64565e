#pragma once

#include <smlease/experiments/input/scenario.hpp>

#include <string_view>
#include <vector>

namespace smlease::experiments {

struct UnitRequest {
  Quantity quantity{};
  int least = 0;  ///< It could not work with fewer.
};

struct Allotment {
  std::vector<int> asked{};
  std::vector<int> given{};  ///< As asked, but each has its least, if need be from the largest.
  bool too_few = false;      ///< There were too few even for that.
};

/// Turns counts, shares and equal parts of the rest into numbers out of `total`. Throws `UsageError` if they come to
/// more; `units` is their name.
[[nodiscard]] Allotment allot(const std::vector<UnitRequest>& requests, int total, std::string_view units);

}  // namespace smlease::experiments
