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

bool takes_rest(const UnitRequest& request) { return request.quantity.kind <= Quantity::Kind::rest; }

std::vector<int> count_out(const std::vector<UnitRequest>& requests, int total, std::string_view units) {
  // Rounding the running sum keeps shares that add up to the whole from adding up to more.
  std::vector<int> counts;
  double sum = 0;
  for (const UnitRequest& request : requests) {
    const long before = std::lround(sum);
    sum += request.quantity.value * (request.quantity.kind == Quantity::Kind::share ? total : 1);
    if (sum > total + kRoundingSlack) {
      throw UsageError(
          fmt::format("{}: the leases come to {:.4g} {}, and there are {}", request.quantity.place, sum, units, total));
    }
    counts.push_back(static_cast<int>(std::lround(sum) - before));
  }
  int left = total - static_cast<int>(std::lround(sum));
  auto takers = static_cast<int>(std::ranges::count_if(requests, takes_rest));
  for (std::size_t i = 0; i < requests.size() && takers > 0; ++i) {
    if (!takes_rest(requests[i])) continue;
    counts[i] = (left + takers - 1) / takers;
    left -= counts[i];
    --takers;
  }
  return counts;
}

}  // namespace

Allotment allot(const std::vector<UnitRequest>& requests, int total, std::string_view units) {
  Allotment allotment{.asked = count_out(requests, total, units)};
  std::vector<int>& given = allotment.given = allotment.asked;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    while (given[i] < requests[i].least) {
      const auto surplus = [&](std::size_t k) { return given[k] - requests[k].least; };
      const std::size_t largest = std::ranges::max(std::views::iota(std::size_t{0}, requests.size()), {}, surplus);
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
