#pragma once

#include <compare>
#include <functional>
#include <vector>

namespace smlease::experiments {

/// How many units each tenant has.
using Split = std::vector<int>;

/// Lower is better, and meeting the requirements comes first.
struct Score {
  double violation = 0;
  double cost = 0;

  friend auto operator<=>(const Score&, const Score&) = default;
};

/// Searches the splits of `units` in which each tenant has at least one. From the even split it moves units from one
/// tenant to another while that helps, in steps that halve. It finds the best split when scores fall towards it from
/// both sides, in a number of tries that grows with the logarithm of `units`. No split is scored twice.
[[nodiscard]] Split search_splits(int units, int tenants, const std::function<Score(const Split&)>& score);

/// How many such splits there are.
[[nodiscard]] double count_splits(int units, int tenants);

}  // namespace smlease::experiments
