#include <smlease/experiments/run/metrics.hpp>

#include <smlease/common/quantile.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

namespace smlease::experiments {
namespace {

double mean_of(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

/// The chance that Student's t lies further from 0 than `t`. For whole degrees of freedom it is a finite series.
double student_tails(double t, std::size_t freedom) {
  const double angle = std::atan(std::abs(t) / std::sqrt(static_cast<double>(freedom)));
  const double cosine = std::cos(angle);
  const bool odd = freedom % 2 == 1;
  double sum = 0;
  double term = odd ? cosine : 1;
  for (std::size_t k = odd ? 3 : 2; k <= freedom; k += 2) {
    sum += term;
    term *= cosine * cosine * static_cast<double>(k - 1) / static_cast<double>(k);
  }
  const double inside = odd ? 2 / std::numbers::pi * (angle + std::sin(angle) * sum) : std::sin(angle) * sum;
  return std::max(0.0, 1 - inside);
}

/// The 97.5% point of Student's t.
double student(std::size_t freedom) {
  double low = 1;
  double high = 13;
  while (high - low > 1e-9) {
    const double middle = (low + high) / 2;
    (student_tails(middle, freedom) > 0.05 ? low : high) = middle;
  }
  return low;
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

bool enough_samples(double samples, double percentile) { return samples * (100 - percentile) >= 500; }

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

double welch_test(const Estimate& a, const Estimate& b) {
  if (a.count < 2 || b.count < 2) return kNone;
  const double va = a.standard_error * a.standard_error;
  const double vb = b.standard_error * b.standard_error;
  if (va + vb == 0) return a.mean == b.mean ? 1 : 0;
  const double freedom =
      (va + vb) * (va + vb) / (va * va / static_cast<double>(a.count - 1) + vb * vb / static_cast<double>(b.count - 1));
  const auto whole = std::max<std::size_t>(1, static_cast<std::size_t>(freedom + 1e-9));
  return student_tails((a.mean - b.mean) / std::sqrt(va + vb), whole);
}

double paired_test(std::span<const double> a, std::span<const double> b) {
  std::vector<double> differences;
  std::ranges::transform(a, b, std::back_inserter(differences), std::minus());
  const Estimate difference = estimate(differences);
  if (difference.count < 2) return kNone;
  return difference.mean == 0 ? 1 : student_tails(difference.mean / difference.standard_error, difference.count - 1);
}

}  // namespace smlease::experiments
