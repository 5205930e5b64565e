#include <smlease/experiments/studies/compare.hpp>

#include <smlease/common/error.hpp>
#include <smlease/experiments/results/table.hpp>

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <set>
#include <tuple>

namespace smlease::experiments {
namespace {

using Key = std::tuple<std::set<std::pair<std::string, std::string>>, std::string, std::string>;

Key key_of(const Subject& subject) {
  return {{subject.point.begin(), subject.point.end()}, subject.label, subject.tenant};
}

class Comparison {
 public:
  explicit Comparison(double least_change) : least_change_(least_change) {}

  void add(const Summary& before, const Summary& after) {
    const Subject& subject = after.subject;
    const bool first_of_run = runs_.emplace(subject.point_index, subject.label).second;
    add_flag(subject, "verified", before.verified, after.verified, true);
    add_flag(subject, "saturated", before.saturated, after.saturated, false);
    for (std::size_t m = 0; m < kMetrics.size(); ++m) {
      const Metric& metric = kMetrics.at(m);
      if (metric.better != Metric::Better::neither && (first_of_run || !metric.of_run)) {
        add_figure(subject, metric, before.values.at(m), after.values.at(m));
      }
    }
  }

  [[nodiscard]] std::string text() const {
    std::string text = cells_.size() > 1 ? format_table(cells_, 4) + "\n" : "";
    text += fmt::format("{} of {} figures changed beyond noise and by more than {:g}%.\n", changed_, tested_,
                        100 * least_change_);
    if (changed_ > 0) text += "By chance alone, up to one unchanged figure in 20 passes this test.\n";
    if (untested_ > 0)
      text += fmt::format("{} more cannot be told from noise: that takes two repeats on each side.\n", untested_);
    return text;
  }

 private:
  void add_flag(const Subject& subject, const char* name, bool before, bool after, bool good) {
    if (before == after) return;
    cells_.push_back({subject.point_name(), subject.label, subject.tenant, name, before ? "yes" : "no",
                      after ? "yes" : "no", "", after == good ? "better" : "worse"});
  }

  void add_figure(const Subject& subject, const Metric& metric, const Estimate& before, const Estimate& after) {
    if (before.count == 0 || after.count == 0) return;
    const bool testable = before.count > 1 && after.count > 1;
    ++(testable ? tested_ : untested_);
    const double change = after.mean / before.mean - 1;
    if (!(std::abs(change) > least_change_) || (testable && !differ(before, after))) return;
    changed_ += testable ? 1 : 0;
    const char* verdict = (change > 0) == (metric.better == Metric::Better::higher) ? "better" : "worse";
    cells_.push_back({subject.point_name(), subject.label, metric.of_run ? "" : subject.tenant,
                      std::string(metric.name), format_number(before.mean), format_number(after.mean),
                      fmt::format("{:+.1f}%", 100 * change), testable ? verdict : "untested"});
  }

  double least_change_;
  std::vector<Cells> cells_{{"point", "sharing", "tenant", "metric", "before", "after", "change", "verdict"}};
  std::set<std::pair<std::size_t, std::string>> runs_;
  std::size_t changed_ = 0;
  std::size_t tested_ = 0;
  std::size_t untested_ = 0;
};

}  // namespace

std::string compare(const std::vector<Summary>& before, const std::vector<Summary>& after, double least_change) {
  std::map<Key, const Summary*> earlier;
  for (const Summary& summary : before) earlier[key_of(summary.subject)] = &summary;
  Comparison comparison(least_change);
  std::size_t matched = 0;
  for (const Summary& summary : after) {
    const auto found = earlier.find(key_of(summary.subject));
    if (found == earlier.end()) continue;
    comparison.add(*found->second, summary);
    ++matched;
  }
  if (matched == 0) throw UsageError("the two results have no tenant with the same point, label and name");
  if (matched == before.size() && matched == after.size()) return comparison.text();
  return comparison.text() + fmt::format("Without a counterpart: {} rows of the first results and {} of the second.\n",
                                         before.size() - matched, after.size() - matched);
}

}  // namespace smlease::experiments
