#include <smlease/contexts/hypervisors/latency.hpp>

#include <smlease/common/quantile.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace smlease::detail {
namespace {

// Enough tasks for a p99: two of them may be late.
constexpr std::size_t kWindow = 200;
constexpr std::size_t kMayBeLate = kWindow / 100;

// A smaller lease is tried if the p99 is expected to stay below this share of the target.
constexpr double kHeadroom = 0.9;

double slowdown(const Observation& context, int units) {
  if (context.seconds.empty()) return static_cast<double>(context.held) / std::max(units, 1);
  return context.seconds[units] / context.seconds[context.held];
}

}  // namespace

Split LatencyHypervisor::decide(const Situation& situation) {
  const auto& contexts = situation.contexts;
  if (std::ranges::none_of(contexts, [](const Observation& c) { return c.latency_target.has_value(); })) {
    return held_split(situation);
  }
  searches_.resize(contexts.size());
  Situation narrowed = situation;
  bool changed = false;
  for (std::size_t i = 0; i < contexts.size(); ++i) {
    if (!contexts[i].latency_target) continue;
    narrowed.contexts[i].max = std::clamp(searches_[i].next(contexts[i], situation), contexts[i].min, contexts[i].max);
    changed |= narrowed.contexts[i].max != contexts[i].held;
  }
  if (!changed) return held_split(situation);
  // Those with a target come first, but do not take from each other.
  return cheapest_split(narrowed, [&](std::size_t i, int units) {
    const Observation& context = narrowed.contexts[i];
    if (!context.latency_target) return -context.weight * std::log1p(units) / situation.total;
    return 1e3 * (context.max - units) + 1e6 * std::max(0, std::min(context.held, context.max) - units);
  });
}

int LatencyHypervisor::Search::next(const Observation& context, const Situation& situation) {
  const double target = *context.latency_target;
  if (context.held != size_) {
    came_down_ = context.held < std::exchange(size_, context.held);
    age_ = stalled_for_ = 0;
    latencies_.clear();
    late_ = 0;
  }
  age_ += situation.period;
  stalled_for_ = context.unfinished > 0 && context.throughput == 0 ? stalled_for_ + situation.period : 0;
  for (const double latency : context.latencies) {
    if (latency > age_) continue;  // It began at another size.
    latencies_.push_back(latency);
    late_ += latency > target ? 1 : 0;
  }
  const bool missed = late_ > std::max(kMayBeLate, latencies_.size() / 100) || stalled_for_ > 2 * target;
  if (!missed && latencies_.size() < kWindow) return size_;
  const int size = missed ? grown(context, situation.step) : shrunk(context, situation.step);
  latencies_.clear();
  late_ = 0;
  stalled_for_ = 0;
  return size;
}

int LatencyHypervisor::Search::grown(const Observation& context, int step) {
  constexpr long kLongestBan = 1L << 20U;
  if (!std::exchange(came_down_, false)) return size_ + std::max(step, size_ / 2);
  too_small_ = size_;
  ban_ = next_ban_;
  next_ban_ = std::min(4 * next_ban_, kLongestBan);
  return std::min(context.max, size_ + std::max(step, size_ / 4));
}

int LatencyHypervisor::Search::shrunk(const Observation& context, int step) {
  if (ban_ > 0 && --ban_ == 0) too_small_ = -1;
  const double p99 = quantile_in_place(latencies_, 0.99);
  // Queues make latency rise faster than the model says, so each move is a modest one.
  const int lowest = std::max({context.min, too_small_ + 1, size_ - std::max(step, size_ / 4), 1});
  int size = size_;
  while (size - step >= lowest && p99 * slowdown(context, size - step) < kHeadroom * *context.latency_target) {
    size -= step;
  }
  return size;
}

}  // namespace smlease::detail
