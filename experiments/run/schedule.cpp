#include <smlease/experiments/run/schedule.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace smlease::experiments {
namespace {

std::mt19937_64 seeded(const Schedule::Options& options) {
  std::vector<std::uint64_t> words{options.seed, options.seed >> 32U, static_cast<std::uint64_t>(options.repeat)};
  for (const unsigned char letter : options.tenant) words.push_back(letter);
  std::seed_seq seed(words.begin(), words.end());
  return std::mt19937_64(seed);
}

/// In [0, 1). The standard leaves its own distributions' results to each library.
double uniform(std::mt19937_64& random) { return static_cast<double>(random() >> 11U) * 0x1p-53; }

}  // namespace

Schedule::Schedule(Arrivals arrivals, const Options& options)
    : arrivals_(std::move(arrivals)),
      gap_(static_cast<double>(arrivals_.burst) / options.rate),
      clock_(arrivals_.active.start > 0 ? arrivals_.active.start : -options.warmup),
      random_(seeded(options)) {
  if (const auto& trace = arrivals_.times; trace && arrivals_.load > 0) {
    stretch_ = static_cast<double>(trace->size() - 1) / trace->back() / options.rate;
  }
  // A phase of its own keeps periodic tenants from always arriving together.
  if (arrivals_.kind == Arrivals::Kind::periodic) clock_ -= gap_ * uniform(random_);
}

double Schedule::at(std::size_t request) {
  constexpr double kAfterAll = std::numeric_limits<double>::infinity();
  const auto& trace = arrivals_.times;
  if (trace && request >= trace->size()) return kAfterAll;
  while (!trace && times_.size() <= request) draw();
  const double time = trace ? scaled((*trace)[request]) : times_[request];
  return time < arrivals_.active.stop ? time : kAfterAll;
}

void Schedule::draw() {
  clock_ += arrivals_.kind == Arrivals::Kind::periodic ? gap_ : -gap_ * std::log1p(-uniform(random_));
  times_.insert(times_.end(), arrivals_.burst, clock_);
}

double Schedule::covering(std::size_t requests) {
  if (arrivals_.times) requests = std::min(requests, arrivals_.times->size());
  return at(before(0) + requests - 1) + 1e-9;
}

std::size_t Schedule::before(double time) {
  time = arrivals_.active.until(time);
  if (const auto& trace = arrivals_.times) {
    return std::ranges::lower_bound(*trace, time, {}, [this](double traced) { return scaled(traced); }) -
           trace->begin();
  }
  while (times_.empty() || times_.back() < time) draw();
  return std::ranges::lower_bound(times_, time) - times_.begin();
}

}  // namespace smlease::experiments
