#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <string>

namespace bench {

/// One measurement that the suite asks a program for.
struct Request {
  std::string variant;  ///< One of the program's ways of doing the work.
  double scale = 1;     ///< Below 1 for a trial, which picks among settings.
  int count = 0;        ///< Of workers, unless the case says otherwise.

  [[nodiscard]] std::size_t scaled(std::size_t size) const;
};

/// By name. A case returns its figure, or NaN if it does not apply, or throws if its result is wrong.
using Cases = std::map<std::string, std::function<double(const Request&)>>;

/// The `main` of `PROGRAM VARIANT SCALE CASE:COUNT...`. It prints `CASE:COUNT FIGURE` for each case that it has.
[[nodiscard]] int serve(int argc, char** argv, const Cases& cases);

void require(bool right, const std::string& what);

using Clock = std::chrono::steady_clock;

[[nodiscard]] inline double microseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

template <class Action>
[[nodiscard]] double microseconds_for(Action&& action) {
  const auto start = Clock::now();
  action();
  return microseconds_since(start);
}

/// The median of up to nine samples, after one that warms up. Slow samples are taken fewer times, and one that is so
/// slow that warming up cannot matter is taken once.
[[nodiscard]] double median_of(const Request& request, const std::function<double()>& sample);

}  // namespace bench
