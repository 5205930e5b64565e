#pragma once

#include <smlease/experiments/input/scenario.hpp>

#include <cstddef>
#include <cstdint>
#include <random>
#include <string_view>
#include <vector>

namespace smlease::experiments {

/// When an open tenant's requests arrive, in seconds from the start of the measured time. Those of the warm-up are
/// negative. Equal seeds give equal times on every machine.
class Schedule {
 public:
  struct Options {
    double rate = 0;  ///< Requests a second. A trace is scaled to it if its arrivals have a load.
    double warmup = 0;
    std::uint64_t seed = 0;
    int repeat = 0;
    std::string_view tenant{};
  };

  Schedule(Arrivals arrivals, const Options& options);

  /// The time of a request, or infinity once a trace has run out or the tenant has stopped.
  [[nodiscard]] double at(std::size_t request);

  /// How many requests arrive before `time`.
  [[nodiscard]] std::size_t before(double time);

  /// The measured time in which that many requests arrive, or all of a shorter trace.
  [[nodiscard]] double covering(std::size_t requests);

 private:
  void draw();
  [[nodiscard]] double scaled(double traced) const { return arrivals_.active.start + stretch_ * traced; }

  Arrivals arrivals_;
  double gap_;          ///< The mean time between bursts.
  double stretch_ = 1;  ///< Of a trace's times.
  double clock_;
  std::mt19937_64 random_;
  std::vector<double> times_;
};

}  // namespace smlease::experiments
