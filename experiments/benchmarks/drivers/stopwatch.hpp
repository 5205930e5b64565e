#pragma once

#include <smlease/drivers/device.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <string_view>

namespace smlease::benchmarks {

inline double seconds_of(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline void spin_until_done(Queue& queue) {
  for (const Mark mark = queue.mark(); queue.reached() < mark;) {
  }
}

/// Runs both in turn, and prints their median times for each of `count` operations.
inline void compare(std::string_view name, int count, const auto& ours, const auto& bare) {
  std::array<std::array<double, 7>, 2> times{};
  for (std::size_t run = 0; run < times[0].size(); ++run) {
    times[0].at(run) = seconds_of(ours);
    times[1].at(run) = seconds_of(bare);
  }
  for (auto& side : times) std::ranges::sort(side);
  const double microseconds = 1e6 / count;
  fmt::print("{:<50}{:>10.2f} us, bare {:>10.2f} us, ratio {:.2f}\n", name, times[0][3] * microseconds,
             times[1][3] * microseconds, times[0][3] / times[1][3]);
}

}  // namespace smlease::benchmarks
