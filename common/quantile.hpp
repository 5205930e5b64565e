#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <span>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease {

/// The value below which a `share` of `values` lies, interpolated between neighbouring ranks as NumPy does. NaN if
/// there are none. It reorders the values, and takes linear time.
[[nodiscard]] inline double quantile_in_place(std::span<double> values, double share) {
  if (values.empty()) return std::numeric_limits<double>::quiet_NaN();
  const double rank = share * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(rank);
  std::nth_element(values.begin(), below, values.end());
  const double fraction = rank - static_cast<double>(below - values.begin());
  const double above = fraction > 0 ? *std::min_element(below + 1, values.end()) : *below;
  return above == *below ? above : *below + fraction * (above - *below);
}

[[nodiscard]] inline double quantile(std::vector<double> values, double share) {
  return quantile_in_place(values, share);
}

[[nodiscard]] inline double median(std::vector<double> values) { return quantile_in_place(values, 0.5); }

}  // namespace smlease

#pragma GCC visibility pop
