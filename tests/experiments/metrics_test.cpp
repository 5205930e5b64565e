#include <smlease/common/error.hpp>
#include <smlease/experiments/results/csv.hpp>
#include <smlease/experiments/results/table.hpp>
#include <smlease/experiments/run/schedule.hpp>
#include <smlease/experiments/studies/capacity.hpp>
#include <smlease/experiments/studies/compare.hpp>
#include <smlease/experiments/studies/goal.hpp>
#include <smlease/experiments/studies/scale.hpp>

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "experiments/scenarios.hpp"

namespace smlease::experiments {
namespace {

using ::testing::HasSubstr;
using Values = std::vector<double>;

TEST(Metrics, PercentilesInterpolateBetweenRanks) {
  const Distribution values = distribution_of({50, 10, 40, 20, 30});
  EXPECT_DOUBLE_EQ(values.mean, 30);
  EXPECT_DOUBLE_EQ(values.p50, 30);
  EXPECT_DOUBLE_EQ(values.p95, 48);
  EXPECT_DOUBLE_EQ(values.p99, 49.6);
  EXPECT_TRUE(std::isnan(distribution_of({}).p50));
  EXPECT_TRUE(enough_samples(500, 99) && !enough_samples(499, 99) && enough_samples(10, 50));
}

TEST(Metrics, ProgressCountsPartsOfRequests) {
  const Values finishes{0.3, 0.7, 1.1};
  EXPECT_DOUBLE_EQ(progress_at(finishes, -0.1, 0), 0.25);
  EXPECT_DOUBLE_EQ(progress_at(finishes, -0.1, 1), 2.75);
  EXPECT_DOUBLE_EQ(progress_at(finishes, -0.1, 9), 3);
}

TEST(Metrics, SystemFiguresFollowTheirDefinitions) {
  const SystemMetrics system = system_metrics(Values{0.5, 0.25}, Values{2, 4});
  EXPECT_DOUBLE_EQ(system.stp, 0.75);
  EXPECT_DOUBLE_EQ(system.antt, 3);
  EXPECT_DOUBLE_EQ(system.unfairness, 2);
  EXPECT_TRUE(std::isnan(system_metrics(Values{0.5, 0.25}, Values{2, kNone}).antt));
}

TEST(Metrics, IntervalsMatchTablesOfStudentsT) {
  EXPECT_NEAR(estimate(Values{1, 2, 3}).ci95(), 4.303 / std::sqrt(3), 1e-3);
  EXPECT_TRUE(std::isnan(estimate(Values{1, kNone}).ci95()));
  for (const auto& [freedom, t] : {std::pair{11U, 2.201}, {30U, 2.042}, {120U, 1.980}}) {
    EXPECT_NEAR((Estimate{freedom + 1, 0, 1}.ci95()), t, 1e-3);
  }
}

TEST(Metrics, WelchsTestNeedsADifferenceBeyondNoise) {
  // Both have a variance of 1, so the bound is 2.776 * sqrt(2 / 3) = 2.267.
  EXPECT_GT(welch_test(estimate(Values{1, 2, 3}), estimate(Values{3.2, 4.2, 5.2})), 0.05);
  EXPECT_LT(welch_test(estimate(Values{1, 2, 3}), estimate(Values{3.3, 4.3, 5.3})), 0.05);
  EXPECT_TRUE(std::isnan(welch_test(estimate(Values{1}), estimate(Values{100, 101}))));
}

TEST(Metrics, ThePairedTestGivesThePValuesOfSciPy) {
  EXPECT_NEAR(paired_test(Values{10, 20}, Values{11, 22}), 0.204833, 1e-6);
  EXPECT_NEAR(paired_test(Values{10, 20, 30}, Values{11, 22, 33}), 0.074180, 1e-6);
  EXPECT_NEAR(paired_test(Values{10, 20, 30, 40}, Values{11, 22, 33, 44}), 0.030466, 1e-6);
}

TEST(Capacity, FindsTheHighestLoadThatHolds) {
  for (const double limit : {0.3, 0.97, 2.5}) {
    const double found = highest_load([&](double load) { return load <= limit; }, 0.02);
    EXPECT_TRUE(found <= limit && found > limit - 0.02 * std::max(1.0, limit)) << found;
  }
  EXPECT_EQ(highest_load([](double) { return false; }, 0.02), 0);
}

TEST(Schedule, ATraceWithALoadIsScaledToItsRate) {
  const auto times = std::make_shared<const Values>(Values{0, 1, 4});
  Schedule schedule({.kind = Arrivals::Kind::trace, .load = 0.5, .times = times}, {.rate = 10});
  EXPECT_DOUBLE_EQ(schedule.at(2), 0.2);
  EXPECT_EQ(schedule.before(0.06), 2);
}

Schedule schedule_of(Arrivals::Kind kind, int repeat = 0, std::size_t burst = 1) {
  return {{.kind = kind, .burst = burst}, {.rate = 1000, .warmup = 1, .seed = 7, .repeat = repeat, .tenant = "a"}};
}

TEST(Schedule, EveryKindKeepsItsRate) {
  EXPECT_NEAR(schedule_of(Arrivals::Kind::periodic).before(99), 100'000, 1);
  EXPECT_NEAR(schedule_of(Arrivals::Kind::poisson).before(99), 100'000, 1500);
  Schedule bursty = schedule_of(Arrivals::Kind::bursty, 0, 4);
  EXPECT_NEAR(bursty.before(99), 100'000, 3000);
  EXPECT_TRUE(bursty.at(4) == bursty.at(7) && bursty.at(7) < bursty.at(8));
}

TEST(Schedule, PoissonGapsAreExponentialAndFollowTheSeed) {
  Schedule schedule = schedule_of(Arrivals::Kind::poisson);
  int long_gaps = 0;
  for (std::size_t i = 0; i < 100'000; ++i) long_gaps += schedule.at(i + 1) - schedule.at(i) > 2e-3 ? 1 : 0;
  EXPECT_NEAR(long_gaps, 100'000 * std::exp(-2), 500);
  EXPECT_EQ(schedule.at(50), schedule_of(Arrivals::Kind::poisson).at(50));
  EXPECT_NE(schedule.at(50), schedule_of(Arrivals::Kind::poisson, 1).at(50));
  EXPECT_EQ(schedule.before(schedule.covering(300)) - schedule.before(0), 300);
}

std::vector<Summary> summary_with(std::string_view metric, const Values& repeats, std::size_t requests = 1000,
                                  const std::string& label = "fixed") {
  std::vector<Row> rows;
  for (const double value : repeats) {
    Row& row = rows.emplace_back(Row{.subject = {.label = label, .tenant = "serve"},
                                     .verified = true,
                                     .saturated = std::isnan(value) && requests > 0,
                                     .completed = requests});
    row.values.fill(kNone);
    row.values.at(metric_index(metric)) = value;
  }
  return summarise(rows);
}

TEST(Summary, HasNoLatencyOnceARepeatSaturated) {
  const Summary summary = summary_with("p99_us", {100, kNone, 300}).at(0);
  EXPECT_TRUE(summary.saturated && std::isnan(summary["p99_us"].mean));
}

TEST(Compare, ReportsOnlyWhatExceedsNoiseAndTheThreshold) {
  const auto before = summary_with("p99_us", {100, 101, 102});
  EXPECT_THAT(compare(before, summary_with("p99_us", {150, 151, 152}), 0.02), HasSubstr("+49.5%    worse"));
  EXPECT_THAT(compare(before, summary_with("p99_us", {150, 151, 152}), 0.6), HasSubstr("0 of 1 figures"));
  EXPECT_THAT(compare(before, summary_with("p99_us", {50, 150, 250}), 0.02), HasSubstr("0 of 1 figures"));
  EXPECT_THAT(compare(before, summary_with("p99_us", {150}), 0.02), HasSubstr("untested"));
  EXPECT_THAT(compare(before, summary_with("p99_us", {kNone}), 0.02), HasSubstr("saturated"));
}

TEST(Summary, HasNoFigureThatARepeatLacksAndSaysWhy) {
  const auto summaries = summary_with("relative_throughput", {1, kNone, 1}, 0);
  EXPECT_TRUE(std::isnan(summaries.at(0)["relative_throughput"].ci95()));
  const std::string table = comparison_table(summaries);
  EXPECT_THAT(table, AllOf(HasSubstr("p99 vs alone"), HasSubstr("no requests"), HasSubstr("too few requests")));
}

TEST(Compare, DoesNotJudgeAPercentileWithTooFewSamples) {
  const std::string text = compare(summary_with("p99_us", {100, 101}), summary_with("p99_us", {50, 51}, 499), 0.02);
  EXPECT_THAT(text, AllOf(HasSubstr("~50.5"), HasSubstr("too few"), Not(HasSubstr("better"))));
}

TEST(Compare, PairsTheRepeatsOfTwoLabels) {
  // Repeats differ far more than the labels do.
  auto summaries = summary_with("p99_us", {100, 200, 300});
  summaries.push_back(summary_with("p99_us", {90, 189, 291}, 1000, "elastic").at(0));
  EXPECT_THAT(compare_labels(summaries, "fixed", "elastic", 0.02), ::testing::ContainsRegex("0.0033 +-5.0% +better"));
  EXPECT_THAT(compare_labels(summaries, "fixed", "elastic", 0.1), HasSubstr("not shown to differ"));
  EXPECT_THROW(static_cast<void>(compare_labels(summaries, "fixed", "green", 0)), UsageError);
}

TEST(Csv, NamesStayText) {
  EXPECT_EQ(csv_text("plain"), "plain");
  EXPECT_EQ(csv_text("a,\"b\""), "\"a,\"\"b\"\"\"");
  EXPECT_EQ(csv_text("=1+1"), "'=1+1");
}

TEST(Scale, TheKneeIsTheFirstWithinATenthOfTheBest) { EXPECT_EQ(knee_of(Values{10, 50, 89, 91, 100, 98}), 3); }

TEST(Search, FindsEveryBoundaryOfTwoTenantsInFewTries) {
  for (int least = 1; least < 132; ++least) {
    int tries = 0;
    const Split best = search_splits(132, 2, [&](const Split& split) {
      ++tries;
      return Score{std::max(0.0, 1.0 * least - split[0]), -1.0 * split[1]};
    });
    EXPECT_EQ(best, (Split{least, 132 - least}));
    EXPECT_LE(tries, 20);
  }
}

TEST(Search, FindsTheBestSplitOfThreeTenants) {
  // The sum of w * log(x) is greatest with shares in proportion to w.
  int tries = 0;
  const Split best = search_splits(120, 3, [&](const Split& s) {
    ++tries;
    return Score{.cost = -(std::log(s[0]) + 2 * std::log(s[1]) + 5 * std::log(s[2]))};
  });
  EXPECT_EQ(best, (Split{15, 30, 75}));
  EXPECT_LT(tries, count_splits(120, 3) / 100);
}

TEST(Goal, MeetingARequirementComesBeforeTheObjective) {
  const Goal goal("serve.p99_us", {"serve.p99_us >= 100"}, scenario_of(kServeBesideBatch).points[0].trials[0]);
  const auto score = [&](double p99) { return goal.score(summary_with("p99_us", {p99})); };
  EXPECT_TRUE(score(100) < score(200) && score(200) < score(99) && score(99) < score(50) && score(50) < score(kNone));
}

}  // namespace
}  // namespace smlease::experiments
