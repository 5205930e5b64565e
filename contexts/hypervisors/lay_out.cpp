#include <smlease/contexts/hypervisors/lay_out.hpp>

#include <algorithm>
#include <cstdlib>
#include <ranges>
#include <span>

namespace smlease::detail {
namespace {

/// The positions, among some units, at which groups start or end.
class GroupBorders {
 public:
  GroupBorders(const Units& units, const Units& group_starts) : total_(units.size()) {
    for (const int start : group_starts& units) borders_.push_back((units & Units::range(0, start)).size());
    borders_.push_back(total_);
  }

  /// The earliest end of a lease that begins at `begin`.
  [[nodiscard]] int earliest_end(const LeaseSize& lease, int begin) const {
    if (!lease.needs_group) return begin + lease.min;
    const auto group = std::ranges::lower_bound(borders_, begin);
    return borders_.end() - group < 2 ? total_ + 1 : std::max(begin + lease.min, group[1]);
  }

  /// The latest begin of leases that follow each other to the end of the units.
  [[nodiscard]] int latest_begin(std::span<const LeaseSize> leases) const {
    int end = total_;
    for (const LeaseSize& lease : std::views::reverse(leases)) {
      const auto beyond = std::ranges::upper_bound(borders_, end);
      end -= lease.min;
      if (lease.needs_group) end = beyond - borders_.begin() < 2 ? -1 : std::min(end, beyond[-2]);
    }
    return end;
  }

  /// The border in [low, high] that is nearest to `position`, which lies there too. That position if there is none.
  [[nodiscard]] int nearest(int position, int low, int high) const {
    const auto allowed =
        std::ranges::subrange(std::ranges::lower_bound(borders_, low), std::ranges::upper_bound(borders_, high));
    if (allowed.empty()) return position;
    return std::ranges::min(allowed, {}, [&](int border) { return std::abs(border - position); });
  }

 private:
  int total_;
  std::vector<int> borders_;
};

}  // namespace

std::optional<std::vector<Units>> lay_out(const Units& units, std::vector<LeaseSize> sizes, const Units& group_starts,
                                          Cuts cuts) {
  const int total = units.size();
  int unused = total;
  for (const LeaseSize& lease : sizes) unused -= lease.size;
  const std::size_t gap = std::max<std::size_t>(1, sizes.size() - 1);  // The place of what nobody gets.
  sizes.insert(sizes.begin() + static_cast<std::ptrdiff_t>(gap), {unused, 0, unused > 0 ? total : 0});

  const GroupBorders borders(units, group_starts);
  std::vector<Units> leases;
  int begin = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const auto later = std::span(sizes).subspan(i + 1);
    int most_later = 0;
    for (const LeaseSize& lease : later) most_later += std::min(lease.max, total);
    const int low = std::max(borders.earliest_end(sizes[i], begin), total - most_later);
    const int high = std::min(begin + std::min(sizes[i].max, total), borders.latest_begin(later));
    if (low > high) return std::nullopt;
    int end = std::clamp(begin + sizes[i].size, low, high);
    if (cuts == Cuts::between_groups && end > begin) end = borders.nearest(end, low, high);
    if (i != gap) leases.push_back(units.lowest(end) - units.lowest(begin));
    begin = end;
  }
  return leases;
}

}  // namespace smlease::detail
