#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace smlease::experiments {

/// Of one tenant in one run, and of all of a scenario's files of arrivals together.
inline constexpr std::size_t kMostRequests = 100'000'000;

struct ArrivalFileOptions {
  std::string column{};          ///< Its heading. By default the only column, or the one whose heading speaks of time.
  std::optional<double> unit{};  ///< In seconds. By default what the heading says, as in `time_ms`, or else 1.
};

/// The times in a CSV, ascending, in seconds after the first. Throws `UsageError` with `name`, the line and the cause.
[[nodiscard]] std::vector<double> parse_arrival_file(std::string_view csv, std::string_view name,
                                                     const ArrivalFileOptions& options = {});
[[nodiscard]] std::vector<double> read_arrival_file(const std::string& path, const ArrivalFileOptions& options = {});

}  // namespace smlease::experiments
