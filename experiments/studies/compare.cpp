#include <smlease/experiments/studies/compare.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/text.hpp>
#include <smlease/experiments/results/table.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

namespace smlease::experiments {
namespace {

constexpr double kSignificance = 0.05;

using Key = std::tuple<std::set<std::pair<std::string, std::string>>, std::string, std::string>;

Key key_of(const Subject& subject, const std::string& label) {
  return {{subject.point.begin(), subject.point.end()}, label, subject.tenant};
}

/// The p-value of a metric's difference, or none if it cannot be tested.
using Test = double (*)(const Summary& before, const Summary& after, std::size_t metric);

double unpaired(const Summary& before, const Summary& after, std::size_t metric) {
  return welch_test(before.values.at(metric), after.values.at(metric));
}

double paired(const Summary& before, const Summary& after, std::size_t metric) {
  return paired_test(before.by_repeat.at(metric), after.by_repeat.at(metric));
}

class Comparison {
 public:
  struct Options {
    Test test;
    double least_change;
    std::string first = "before";
    std::string second = "after";
    bool of_labels = false;  ///< It lists the figures that did not change too.
  };

  explicit Comparison(Options options)
      : options_(std::move(options)),
        cells_{{"point", "sharing", "tenant", "metric", options_.first, options_.second, "p", "change", "verdict"}} {}

  void add(const Summary& before, const Summary& after) {
    const Subject& subject = after.subject;
    const bool first_of_run = runs_.emplace(subject.point_index, subject.label).second;
    add_flag(subject, "verified", before.verified, after.verified, true);
    add_flag(subject, "saturated", before.saturated, after.saturated, false);
    for (std::size_t m = 0; m < kMetrics.size(); ++m) {
      const Metric& metric = kMetrics.at(m);
      if (metric.better != Metric::Better::neither && (first_of_run || !metric.of_run)) add_figure(before, after, m);
    }
  }

  [[nodiscard]] std::string text() const {
    std::string text = cells_.size() > 1 ? format_table(cells_, 4) + "\n" : "";
    text += fmt::format("{} of {} figures {} beyond noise and by more than {:g}%.\n", changed_, tested_,
                        options_.of_labels ? "differ" : "changed", 100 * options_.least_change);
    if (changed_ > 0) text += "By chance alone, up to one unchanged figure in 20 passes this test.\n";
    if (untested_ > 0)
      text += fmt::format("{} more cannot be told from noise: that takes two repeats on each side.\n", untested_);
    if (too_few_ > 0)
      text += fmt::format("{} more are not judged: ~ marks a percentile with too few samples.\n", too_few_);
    return text;
  }

 private:
  void add_row(const Subject& subject, bool of_run, const Cells& rest) {
    Cells& row = cells_.emplace_back(
        Cells{subject.point_name(), options_.of_labels ? "" : subject.label, of_run ? "" : subject.tenant});
    row.insert(row.end(), rest.begin(), rest.end());
  }

  void add_flag(const Subject& subject, const char* name, bool before, bool after, bool good) {
    if (before == after) return;
    add_row(subject, false,
            {name, before ? "yes" : "no", after ? "yes" : "no", "", "", after == good ? "better" : "worse"});
  }

  void add_figure(const Summary& before, const Summary& after, std::size_t m) {
    const Metric& metric = kMetrics.at(m);
    if (before.values.at(m).count == 0 || after.values.at(m).count == 0) return;
    const double change = after.values.at(m).mean / before.values.at(m).mean - 1;
    const bool large = std::abs(change) > options_.least_change;
    const bool too_few = before.too_few.at(m) || after.too_few.at(m);
    const double p = too_few ? kNone : options_.test(before, after, m);
    ++(too_few ? too_few_ : std::isnan(p) ? untested_ : tested_);

    std::string verdict = too_few ? "too few" : "untested";
    if (large && p < kSignificance) {
      ++changed_;
      verdict = (change > 0) == (metric.better == Metric::Better::higher) ? "better" : "worse";
    } else if (!options_.of_labels && (!large || !std::isnan(p))) {
      return;
    } else if (!std::isnan(p)) {
      verdict = "not shown to differ";
    }
    add_row(after.subject, metric.of_run,
            {std::string(metric.name), format_figure(before, m), format_figure(after, m),
             std::isnan(p) ? "" : fmt::format("{:.2g}", p),
             std::isfinite(change) ? fmt::format("{:+.1f}%", 100 * change) : "", verdict});
  }

  Options options_;
  std::vector<Cells> cells_;
  std::set<std::pair<std::size_t, std::string>> runs_;
  std::size_t changed_ = 0;
  std::size_t tested_ = 0;
  std::size_t untested_ = 0;
  std::size_t too_few_ = 0;
};

/// Adds each row of `after` that has a counterpart in `before`: under its own label, or else under `label`.
std::size_t match(const std::vector<Summary>& before, const std::vector<Summary>& after, Comparison& comparison,
                  const std::string& label = {}) {
  std::map<Key, const Summary*> earlier;
  for (const Summary& summary : before) earlier[key_of(summary.subject, summary.subject.label)] = &summary;
  std::size_t matched = 0;
  for (const Summary& summary : after) {
    const auto found = earlier.find(key_of(summary.subject, label.empty() ? summary.subject.label : label));
    if (found == earlier.end()) continue;
    comparison.add(*found->second, summary);
    ++matched;
  }
  return matched;
}

std::vector<Summary> with_label(const std::vector<Summary>& summaries, const std::string& label) {
  std::set<std::string> known;
  std::vector<Summary> found;
  for (const Summary& summary : summaries) {
    known.insert(summary.subject.label);
    if (summary.subject.label == label) found.push_back(summary);
  }
  if (found.empty()) throw UsageError(text::unknown("label", label, {known.begin(), known.end()}));
  return found;
}

}  // namespace

std::string compare(const std::vector<Summary>& before, const std::vector<Summary>& after, double least_change) {
  Comparison comparison({unpaired, least_change});
  const std::size_t matched = match(before, after, comparison);
  if (matched == 0) throw UsageError("the two results have no tenant with the same point, label and name");
  if (matched == before.size() && matched == after.size()) return comparison.text();
  return comparison.text() + fmt::format("Without a counterpart: {} rows of the first results and {} of the second.\n",
                                         before.size() - matched, after.size() - matched);
}

std::string compare_labels(const std::vector<Summary>& summaries, const std::string& first, const std::string& second,
                           double least_change) {
  Comparison comparison({paired, least_change, first, second, true});
  if (match(with_label(summaries, first), with_label(summaries, second), comparison, first) == 0) {
    throw UsageError("the two labels have no tenant with the same point and name");
  }
  return comparison.text() + fmt::format("The verdicts are those of {}, by the paired t-test.\n", text::quote(second));
}

}  // namespace smlease::experiments
