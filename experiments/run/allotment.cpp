#include <smlease/experiments/run/allotment.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

namespace smlease::experiments {
namespace {

constexpr double kRoundingSlack = 1e-6;

bool takes_rest(const Demand& demand) { return demand.quantity.kind <= Quantity::Kind::rest; }

std::vector<int> count_out(const std::vector<Demand>& demands, int total, std::string_view units) {
  // Rounding the running sum keeps shares that add up to the whole from adding up to more.
  std::vector<int> counts;
  double sum = 0;
  for (const Demand& demand : demands) {
    const long before = std::lround(sum);
    sum += demand.quantity.value * (demand.quantity.kind == Quantity::Kind::share ? total : 1);
    if (sum > total + kRoundingSlack) {
      throw UsageError(
          fmt::format("{}: the leases come to {:.4g} {}, and there are {}", demand.quantity.place, sum, units, total));
    }
    counts.push_back(static_cast<int>(std::lround(sum) - before));
  }
  int left = total - static_cast<int>(std::lround(sum));
  auto takers = static_cast<int>(std::ranges::count_if(demands, takes_rest));
  for (std::size_t i = 0; i < demands.size() && takers > 0; ++i) {
    if (!takes_rest(demands[i])) continue;
    counts[i] = (left + takers - 1) / takers;
    left -= counts[i];
    --takers;
  }
  return counts;
}

}  // namespace

Allotment allot(const std::vector<Demand>& demands, int total, std::string_view units) {
  Allotment allotment{.asked = count_out(demands, total, units)};
  std::vector<int>& given = allotment.given = allotment.asked;
  for (std::size_t i = 0; i < demands.size(); ++i) {
    while (given[i] < demands[i].least) {
      const auto surplus = [&](std::size_t k) { return given[k] - demands[k].least; };
      const std::size_t largest = std::ranges::max(std::views::iota(std::size_t{0}, demands.size()), {}, surplus);
      const bool all_taken = std::reduce(given.begin(), given.end()) == total;
      if (all_taken && surplus(largest) <= 0) {
        allotment.too_few = true;
        break;
      }
      if (all_taken) --given[largest];
      ++given[i];
    }
  }
  return allotment;
}

}  // namespace smlease::experiments
