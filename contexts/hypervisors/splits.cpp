#include <smlease/contexts/hypervisors/splits.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace smlease {

Split held_split(const Situation& situation) {
  Split split(situation.contexts.size());
  std::ranges::transform(situation.contexts, split.begin(), &Observation::held);
  return split;
}

double cost_of(const Split& split, const SplitCost& cost) {
  double sum = 0;
  for (std::size_t i = 0; i < split.size(); ++i) sum += cost(i, split[i]);
  return sum;
}

// By dynamic programming, since curves with steps defeat a greedy search.
Split cheapest_split(const Situation& situation, const SplitCost& cost) {
  constexpr double kImpossible = std::numeric_limits<double>::infinity();
  constexpr double kMoving = 1e-9;
  const std::size_t count = situation.contexts.size();
  const int total = situation.total;
  std::vector<double> least(total + 1, kImpossible);  // By the units that the contexts so far have together.
  least[0] = 0;
  std::vector<std::vector<int>> choices(count, std::vector<int>(total + 1));
  for (std::size_t i = 0; i < count; ++i) {
    const Observation& context = situation.contexts[i];
    std::vector<double> next(total + 1, kImpossible);
    for (int units = context.min; units <= std::min(context.max, total); ++units) {
      const double own = cost(i, units) + kMoving * (units - context.held) * (units - context.held) / total;
      for (int sum = units; sum <= total; ++sum) {
        if (least[sum - units] + own >= next[sum]) continue;
        next[sum] = least[sum - units] + own;
        choices[i][sum] = units;
      }
    }
    least = std::move(next);
  }
  int left = total;
  while (left >= 0 && least[left] == kImpossible) --left;
  if (left < 0) return held_split(situation);
  Split split(count);
  for (std::size_t i = count; i-- > 0; left -= split[i]) split[i] = choices[i][left];
  return split;
}

Split Damper::pass(const Split& held, const Split& wanted) {
  ++calm_for_;
  wanted_for_ = wanted == held ? 0 : wanted_for_ + 1;
  return wanted_for_ < patience_ ? held : force(held, wanted);
}

Split Damper::force(const Split& held, const Split& wanted) {
  constexpr long kMostPatience = 512;
  constexpr long kSoon = 4;   // Times the patience.
  constexpr long kLong = 16;  // The same.
  Split move(held.size());
  std::ranges::transform(wanted, held, move.begin(), std::minus());
  const bool undoes = std::inner_product(last_move_.begin(), last_move_.end(), move.begin(), 0) < 0;
  if (undoes && calm_for_ <= kSoon * patience_) patience_ = std::min(2 * patience_, kMostPatience);
  if (calm_for_ > kLong * patience_) patience_ = std::max(patience_ / 2, kLeastPatience);
  last_move_ = std::move(move);
  wanted_for_ = calm_for_ = 0;
  return wanted;
}

}  // namespace smlease
