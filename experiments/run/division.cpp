#include <smlease/experiments/run/division.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace smlease::experiments {
namespace {

constexpr double kRoundingSlack = 1e-6;

bool takes_rest(const Claim& claim) { return claim.quantity.kind <= Quantity::Kind::rest; }

std::vector<int> count_out(const std::vector<Claim>& claims, int total, std::string_view units) {
  // Rounding the running sum keeps shares that add up to the whole from adding up to more.
  std::vector<int> counts;
  double sum = 0;
  for (const Claim& claim : claims) {
    const long before = std::lround(sum);
    sum += claim.quantity.value * (claim.quantity.kind == Quantity::Kind::share ? total : 1);
    if (sum > total + kRoundingSlack) {
      throw UsageError(
          fmt::format("{}: the leases come to {:.4g} {}, and there are {}", claim.quantity.place, sum, units, total));
    }
    counts.push_back(static_cast<int>(std::lround(sum) - before));
  }
  int left = total - static_cast<int>(std::lround(sum));
  auto takers = static_cast<int>(std::ranges::count_if(claims, takes_rest));
  for (std::size_t i = 0; i < claims.size() && takers > 0; ++i) {
    if (!takes_rest(claims[i])) continue;
    counts[i] = (left + takers - 1) / takers;
    left -= counts[i];
    --takers;
  }
  return counts;
}

/// Where a range that starts at `first` and should have `size` SMs ends. Beyond the GPU if there is no group for it.
int range_end(int first, int size, bool whole_group, bool rounded, const DeviceInfo& gpu) {
  if (size == 0 || !whole_group) return first + size;
  const auto group = std::ranges::find_if(gpu.groups, [&](const SmSet& sms) { return sms.front() >= first; });
  if (group == gpu.groups.end()) return gpu.sm_count + 1;
  if (!rounded) return std::max(first + size, group->back() + 1);
  const auto miss = [&](const SmSet& sms) { return std::abs(sms.back() + 1 - first - size); };
  return std::ranges::min_element(group, gpu.groups.end(), {}, miss)->back() + 1;
}

}  // namespace

Division divide(const std::vector<Claim>& claims, int total, std::string_view units) {
  Division division{.asked = count_out(claims, total, units)};
  std::vector<int>& given = division.given = division.asked;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    if (given[i] > 0 || !claims[i].needs_one) continue;
    const bool all_taken = std::reduce(given.begin(), given.end()) == total;
    int& largest = *std::ranges::max_element(given);
    if (all_taken && largest <= 1) {
      division.short_of_one = true;
      continue;
    }
    if (all_taken) --largest;
    given[i] = 1;
  }
  return division;
}

std::optional<std::vector<SmSet>> lay_out(std::vector<int> sizes, const std::vector<bool>& whole_groups,
                                          const DeviceInfo& gpu, bool rounded) {
  for (;;) {
    std::vector<SmSet> ranges;
    int first = 0;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const int end = range_end(first, sizes[i], whole_groups[i], rounded, gpu);
      ranges.push_back(SmSet::range(first, end));
      first = end;
    }
    if (first <= gpu.sm_count) return ranges;
    int& largest = *std::ranges::max_element(sizes);
    if (largest <= 1) return std::nullopt;
    --largest;
  }
}

}  // namespace smlease::experiments
