#pragma once

#include <chrono>
#include <optional>
#include <vector>

namespace smlease::experiments {

/// The times that a tenant reports for one request.
struct Response {
  /// Given by one that serves requests side by side, and so may finish them in any order.
  std::optional<std::chrono::steady_clock::time_point> finished{};
  std::vector<std::chrono::steady_clock::time_point> tokens{};
};

}  // namespace smlease::experiments
