#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace smlease::experiments {

/// The whole seconds are kept apart, as a `double` could not hold both them and nanoseconds.
struct DateTime {
  std::int64_t seconds = 0;  ///< After 1970 began: in UTC if it is `zoned`, and otherwise on its own clock.
  double fraction = 0;
  bool zoned = false;

  [[nodiscard]] double since(const DateTime& other) const {
    return static_cast<double>(seconds - other.seconds) + (fraction - other.fraction);
  }
};

/// ISO 8601's "2024-03-01T23:59:59.75+01:00". A space may stand for the T, slashes for the hyphens and a comma for the
/// point, and the fraction and the zone may be missing.
[[nodiscard]] std::optional<DateTime> parse_date_time(std::string_view text);

}  // namespace smlease::experiments
