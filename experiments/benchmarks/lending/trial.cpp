#include "trial.hpp"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <random>
#include <stdexcept>

namespace lending {
namespace {

using namespace std::chrono_literals;

void spin_until(Clock::time_point time) {
  while (Clock::now() < time) {
  }
}

void require_right(const Job& job) {
  if (!job.is_right()) throw std::logic_error("wrong result from " + job.name);
}

double serve(Place& place, const Job& service, Clock::time_point arrival) {
  spin_until(arrival);
  place.submit(service);
  place.wait(0);
  return Seconds(Clock::now() - arrival).count();
}

// Random gaps, stretched so that the load is exactly the one asked for.
std::vector<Clock::duration> plan(const Arrivals& arrivals) {
  std::mt19937 random(arrivals.seed);
  std::exponential_distribution<double> gap;
  std::vector<double> times(arrivals.requests);
  double total = 0;
  for (double& time : times) time = total += gap(random);
  std::vector<Clock::duration> offsets(times.size());
  std::ranges::transform(times, offsets.begin(), [&](double time) {
    return std::chrono::duration_cast<Clock::duration>(Seconds(time / total * arrivals.gap * arrivals.requests));
  });
  return offsets;
}

}  // namespace

Background::Background(Place& place, const Job& job)
    : job_(job), thread_([this, &place](const std::stop_token& stop) {
        try {
          check(cudaSetDevice(0));
          for (std::size_t submitted = 1; !stop.stop_requested() || ends_.size() < 2; ++submitted) {
            place.submit(job_);
            if (submitted < place.depth()) continue;
            place.wait(place.depth() - 1);
            ends_.push_back(Clock::now());
            started_ = true;
          }
          place.wait(0);
        } catch (...) {
          error_ = std::current_exception();
          started_ = true;
        }
      }) {
  while (!started_) std::this_thread::yield();
}

double Background::finish() {
  const auto now = Clock::now();
  thread_.request_stop();
  thread_.join();
  if (error_) std::rethrow_exception(error_);
  require_right(job_);
  // The step that was under way counts in part.
  const auto next = std::min(std::ranges::upper_bound(ends_, now), ends_.end() - 1);
  const double part = Seconds(now - next[-1]) / Seconds(*next - next[-1]);
  return (static_cast<double>(next - 1 - ends_.begin()) + std::min(part, 1.0)) / Seconds(now - ends_.front()).count();
}

Trial run_trial(const Sharing& sharing, const Job& service, const Job* batch, const Arrivals& arrivals) {
  const std::vector<Clock::duration> offsets = plan(arrivals);
  serve(*sharing.service, service, Clock::now());
  std::optional<Background> background;
  if (batch != nullptr) background.emplace(*sharing.batch, *batch);
  Trial trial;
  const auto start = Clock::now();
  for (const Clock::duration offset : offsets) {
    trial.latencies.push_back(serve(*sharing.service, service, start + offset));
    if (trial.latencies.back() < Seconds(25ms).count()) continue;
    trial.latencies.clear();
    break;
  }
  if (background) trial.batch_rate = background->finish();
  require_right(service);
  return trial;
}

std::vector<double> ideal_latencies(const Arrivals& arrivals, double seconds) {
  std::vector<double> latencies;
  double free_at = 0;
  for (const Seconds arrival : plan(arrivals)) {
    free_at = std::max(free_at, arrival.count()) + seconds;
    latencies.push_back(free_at - arrival.count());
  }
  return latencies;
}

double service_time(Place& place, const Job& service, std::size_t requests) {
  std::vector<double> times(requests);
  for (double& time : times) time = serve(place, service, Clock::now() + 2ms);
  return quantile(times, 0.5);
}

double rate_alone(Place& place, const Job& batch) {
  static_cast<void>(Background(place, batch).finish());
  Background background(place, batch);
  std::this_thread::sleep_for(250ms);
  return background.finish();
}

}  // namespace lending
