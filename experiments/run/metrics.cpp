#include <smlease/experiments/run/metrics.hpp>

#include <smlease/common/quantile.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace smlease::experiments {
namespace {

double mean_of(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

/// The 97.5% point of Student's t.
double student(std::size_t freedom) {
  static constexpr std::array kExact{12.7062, 4.3027, 3.1824, 2.7764, 2.5706, 2.4469, 2.3646, 2.3060, 2.2622, 2.2281};
  if (freedom <= kExact.size()) return kExact.at(freedom - 1);
  const auto n = static_cast<double>(freedom);
  return 1.95996 + 2.37227 / n + 2.8225 / (n * n) + 2.556 / (n * n * n);  // Fisher's expansion
}

}  // namespace

Distribution distribution_of(std::vector<double> samples) {
  if (samples.empty()) return {};
  return {.samples = samples.size(),
          .mean = mean_of(samples),
          .p50 = quantile_in_place(samples, 0.5),
          .p95 = quantile_in_place(samples, 0.95),
          .p99 = quantile_in_place(samples, 0.99),
          .max = std::ranges::max(samples)};
}

bool enough_samples(std::size_t samples, int percentile) { return samples * (100 - percentile) >= 500; }

double progress_at(std::span<const double> finishes, double start, double time) {
  const auto next = std::ranges::upper_bound(finishes, time);
  const auto done = static_cast<double>(next - finishes.begin());
  const double since = next == finishes.begin() ? start : next[-1];
  return next == finishes.end() || time <= since ? done : done + (time - since) / (*next - since);
}

SystemMetrics system_metrics(std::span<const double> relative_throughputs, std::span<const double> slowdowns) {
  SystemMetrics metrics{.stp = std::reduce(relative_throughputs.begin(), relative_throughputs.end())};
  if (slowdowns.empty() || !std::ranges::all_of(slowdowns, [](double s) { return std::isfinite(s); })) return metrics;
  metrics.antt = mean_of(slowdowns);
  metrics.unfairness = std::ranges::max(slowdowns) / std::ranges::min(slowdowns);
  return metrics;
}

double Estimate::ci95() const { return count < 2 ? kNone : student(count - 1) * standard_error; }

Estimate estimate(std::span<const double> values) {
  std::vector<double> known;
  std::ranges::copy_if(values, std::back_inserter(known), [](double value) { return std::isfinite(value); });
  if (known.empty()) return {};
  Estimate result{.count = known.size(), .mean = mean_of(known)};
  double squares = 0;
  for (const double value : known) squares += (value - result.mean) * (value - result.mean);
  const auto n = static_cast<double>(known.size());
  if (n > 1) result.standard_error = std::sqrt(squares / (n - 1) / n);
  return result;
}

bool differ(const Estimate& a, const Estimate& b) {
  if (a.count < 2 || b.count < 2) return false;
  const double va = a.standard_error * a.standard_error;
  const double vb = b.standard_error * b.standard_error;
  if (va + vb == 0) return a.mean != b.mean;
  const double freedom =
      (va + vb) * (va + vb) / (va * va / static_cast<double>(a.count - 1) + vb * vb / static_cast<double>(b.count - 1));
  const auto whole = std::max<std::size_t>(1, static_cast<std::size_t>(freedom + 1e-9));
  return std::abs(a.mean - b.mean) > student(whole) * std::sqrt(va + vb);
}

}  // namespace smlease::experiments
