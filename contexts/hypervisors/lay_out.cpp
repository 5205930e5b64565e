#include <smlease/contexts/hypervisors/lay_out.hpp>

#include <algorithm>
#include <cstdlib>

namespace smlease::detail {

std::vector<Units> lay_out(const Units& units, const std::vector<Claim>& claims, const Units& group_starts) {
  struct Part {
    int end;
    int min;
    int max;
  };
  const int total = units.size();
  int unused = total;
  const std::size_t gap = std::max<std::size_t>(1, claims.size() - 1);  // The place of what nobody gets.
  std::vector<Part> parts;
  for (const Claim& claim : claims) {
    parts.push_back({claim.size, claim.min, claim.max});
    unused -= claim.size;
  }
  parts.insert(parts.begin() + static_cast<std::ptrdiff_t>(gap), {unused, 0, unused > 0 ? total : 0});
  for (std::size_t i = 1; i < parts.size(); ++i) parts[i].end += parts[i - 1].end;

  std::vector<int> cuts{0, total};
  for (const int start : group_starts& units) cuts.push_back((units & Units::range(0, start)).size());
  int begin = 0;
  for (auto part = parts.begin(); part != parts.end() && !group_starts.empty(); begin = part++->end) {
    int least_after = 0;
    int most_after = 0;
    for (auto later = part + 1; later != parts.end(); ++later) least_after += later->min, most_after += later->max;
    const int low = std::max(begin + part->min, total - most_after);
    const int high = std::min(begin + part->max, total - least_after);
    const auto distance = [&](int cut) { return cut < low || cut > high ? 2 * total : std::abs(cut - part->end); };
    const int nearest = *std::ranges::min_element(cuts, {}, distance);
    part->end = distance(nearest) <= total ? nearest : std::clamp(part->end, low, high);
  }

  std::vector<Units> leases;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (i != gap) leases.push_back(units.lowest(parts[i].end) - units.lowest(i == 0 ? 0 : parts[i - 1].end));
  }
  return leases;
}

}  // namespace smlease::detail
