#pragma once

#include "tenants.hpp"

#include <smlease/common/quantile.hpp>

#include <atomic>
#include <chrono>
#include <exception>
#include <thread>
#include <vector>

namespace lending {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using smlease::quantile;

/// Keeps a batch job running, from a thread of its own.
class Background {
 public:
  /// Returns when the first step has finished.
  Background(Place& place, const Job& job);

  /// Stops the job, checks it, and returns its steps a second from the first one's end until now.
  double finish();

 private:
  const Job& job_;
  std::vector<Clock::time_point> ends_;
  std::atomic<bool> started_ = false;
  std::exception_ptr error_;
  std::jthread thread_;
};

struct Arrivals {
  double gap = 0;  ///< Mean seconds between Poisson arrivals.
  int requests = 0;
  unsigned seed = 0;
};

struct Trial {
  std::vector<double> latencies;  ///< From the planned arrival. Empty if the service fell hopelessly behind.
  double batch_rate = 0;
};

/// Serves the requests one at a time, beside `batch` if there is one. Throws if a result is wrong.
[[nodiscard]] Trial run_trial(const Sharing& sharing, const Job& service, const Job* batch, const Arrivals& arrivals);

/// The latencies that those arrivals would have if every request took exactly `seconds`.
[[nodiscard]] std::vector<double> ideal_latencies(const Arrivals& arrivals, double seconds);

/// The median seconds of a request on a GPU that has rested before it.
[[nodiscard]] double service_time(Place& place, const Job& service, std::size_t requests = 21);

/// Steps a second with nothing else running.
[[nodiscard]] double rate_alone(Place& place, const Job& batch);

}  // namespace lending
