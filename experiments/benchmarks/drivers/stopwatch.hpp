#pragma once

#include <smlease/common/quantile.hpp>
#include <smlease/drivers/device.hpp>

#include <fmt/core.h>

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
  const double microseconds = 1e6 / count;
  const double our_time = quantile_in_place(times[0], 0.5) * microseconds;
  const double bare_time = quantile_in_place(times[1], 0.5) * microseconds;
  fmt::print("{:<50}{:>10.2f} us, bare {:>10.2f} us, ratio {:.2f}\n", name, our_time, bare_time, our_time / bare_time);
}

}  // namespace smlease::benchmarks
