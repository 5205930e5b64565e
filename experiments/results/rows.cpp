#include <smlease/experiments/results/rows.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/text.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

namespace smlease::experiments {
namespace {

Summary summary_of(const std::vector<const Row*>& repeats) {
  Summary summary{.subject = repeats[0]->subject, .repeats = repeats.size(), .fewest_samples = repeats[0]->completed};
  for (const Row* row : repeats) {
    summary.verified = summary.verified && row->verified;
    summary.saturated = summary.saturated || row->saturated;
    summary.fewest_samples = std::min(summary.fewest_samples, row->completed);
  }
  for (std::size_t m = 0; m < kMetrics.size(); ++m) {
    const Metric& metric = kMetrics.at(m);
    std::vector<double>& values = summary.by_repeat.at(m);
    for (const Row* row : repeats) {
      values.push_back(row->values.at(m));
      const double samples =
          metric.samples.empty() ? static_cast<double>(row->completed) : row->values.at(metric_index(metric.samples));
      if (metric.percentile > 0 && !enough_samples(samples, metric.percentile)) summary.too_few.at(m) = true;
    }
    // A mean over only the repeats that kept up, or that had requests, would pass for one over all.
    if (std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) {
      summary.values.at(m) = estimate(values);
    }
  }
  return summary;
}

}  // namespace

std::size_t metric_index(std::string_view name) {
  const auto* found = std::ranges::find(kMetrics, name, &Metric::name);
  if (found != kMetrics.end()) return found - kMetrics.begin();
  std::vector<std::string> names;
  names.reserve(kMetrics.size());
  for (const Metric& metric : kMetrics) names.emplace_back(metric.name);
  throw UsageError(text::unknown("metric", name, names));
}

std::string Subject::point_name() const {
  std::string name;
  for (const auto& [path, value] : point) name += fmt::format("{}{}={}", name.empty() ? "" : ", ", path, value);
  return text::printable(name);
}

std::vector<Summary> summarise(const std::vector<Row>& rows) {
  std::map<std::tuple<std::size_t, std::string, std::string>, std::size_t> positions;
  std::vector<std::vector<const Row*>> groups;
  for (const Row& row : rows) {
    const auto [entry, fresh] =
        positions.try_emplace({row.subject.point_index, row.subject.label, row.subject.tenant}, groups.size());
    if (fresh) groups.emplace_back();
    groups[entry->second].push_back(&row);
  }
  std::vector<Summary> summaries;
  summaries.reserve(groups.size());
  for (const auto& repeats : groups) summaries.push_back(summary_of(repeats));
  return summaries;
}

}  // namespace smlease::experiments
