#include <smlease/experiments/run/runner.hpp>
#include <smlease/smlease.hpp>

#include <gmock/gmock.h>

#include <cmath>
#include <thread>

#include "experiments/scenarios.hpp"

namespace smlease::experiments {
namespace {

/// Each request takes at least `ms`, one after the other. A busy machine can only make these tests' times longer.
class Nap final : public Workload {
 public:
  Nap(Runtime& runtime, Arguments arguments) : arguments_(std::move(arguments)), turn_(runtime.variable<int>()) {}

  Request submit(Context& context, bool /*native*/) override {
    static const Codelet nap{"nap", on_cpu([](CpuTask&, double ms, bool throws, VariableView<int>) {
                               std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(ms));
                               if (throws) throw std::runtime_error("out of pillows");
                             })};
    const bool throws = arguments_.text("flaw") == "throws" && ++requests_ == 10;
    return {context.submit(nap, arguments_.number("ms"), throws, write(turn_))};
  }

  std::optional<std::string> fault() override {
    return arguments_.text("flaw") == "wrong" ? std::optional("it overslept") : std::nullopt;
  }

 private:
  Arguments arguments_;
  Variable<int> turn_;
  int requests_ = 0;
};

class Runs : public ::testing::Test {
 protected:
  Runs() {
    catalog_.add(WorkloadType{.name = "nap",
                              .parameters = {Parameter::number("ms", 2, "", 0, 1e3),
                                             Parameter::choice("flaw", {"none", "wrong", "throws"}, "")},
                              .devices = {.cpu = true},
                              .make = [this](Runtime& runtime, Context&, const WorkloadOptions& options) {
                                ++made_;
                                return std::make_unique<Nap>(runtime, options.arguments);
                              }});
  }

  Point point(const std::vector<std::string>& overrides) {
    const std::string yaml = "{seconds: 0.2, repeats: 1, sharing: shared, tenants: [{name: a, workload: nap}]}";
    return scenario_of(yaml, overrides, catalog_).points.at(0);
  }

  RunResult run(const std::vector<std::string>& overrides) { return runner_.run(point(overrides).trials.at(0)); }

  int made_ = 0;
  Catalog catalog_;
  Runner runner_{Runtime({.gpus = 0, .opencl = 0})};
};

TEST_F(Runs, LatencyCountsFromThePlannedArrival) {
  // Only one of a burst is sent at a time, so the fifth has waited for four others.
  const Outcome outcome = run({"seconds=", "requests=20", "warmup=0",
                               "a.arrivals={kind: bursty, burst: 5, rate: 50, depth: 1}", "a.deadline_us=3900"})
                              .tenants[0]
                              .outcome;
  ASSERT_EQ(outcome.samples.size(), 20);
  for (std::size_t i = 0; i < 20; ++i) EXPECT_GE(outcome.samples[i].latency, 2e-3 * static_cast<double>(1 + i % 5));
  EXPECT_LE(outcome.deadlines_met, 0.2);
}

TEST_F(Runs, ATenantThatCannotKeepUpIsSaturatedAndEndsTheRunEarly) {
  const RunResult result = run({"seconds=2", "a.arrivals={kind: periodic, rate: 2000}"});
  EXPECT_TRUE(result.tenants[0].outcome.saturated);
  EXPECT_TRUE(std::isnan(result.tenants[0].outcome.latency_us.p99) && std::isnan(result.system.antt));
  EXPECT_LT(result.seconds, 2);
  EXPECT_LE(result.tenants[0].outcome.throughput, 505);
}

TEST_F(Runs, ThroughputIsKnownEvenIfNoRequestFitsTheRun) {
  const double throughput = run({"seconds=0.02", "a.workload.ms=60"}).tenants[0].outcome.throughput;
  EXPECT_GT(throughput, 0);
  EXPECT_LE(throughput, 1 / 0.059);
}

TEST_F(Runs, ARequestCountEndsAClosedLoop) {
  EXPECT_GE(run({"seconds=", "requests=30"}).tenants[0].outcome.samples.size(), 30);
}

TEST_F(Runs, ModesTakeTurnsAndShareWorkloadsArrivalsAndRunsAlone) {
  std::string order;
  const auto results =
      runner_.run(point({"repeats=2", "sharing=[shared, green, fixed]", "a.arrivals={kind: poisson, rate: 50}"}),
                  [&](const Trial& trial) { order += trial.label + " "; });
  EXPECT_EQ(order, "shared fixed fixed shared ");
  EXPECT_EQ(made_, 1);
  EXPECT_TRUE(results.at(1).not_run);
  const auto first_arrival = [&](std::size_t i) { return results.at(i).tenants[0].outcome.samples.at(0).arrival; };
  EXPECT_EQ(first_arrival(0), first_arrival(2));
  EXPECT_EQ(first_arrival(0), results[0].tenants[0].alone->samples.at(0).arrival);
  EXPECT_NE(first_arrival(0), first_arrival(3));
  EXPECT_EQ(results[0].tenants[0].alone, results[2].tenants[0].alone);
}

TEST_F(Runs, ABorrowerWithNoLeaseWorksWhileItsLenderIsIdleAndNeverHangsTheRun) {
  const std::string tenants =
      "tenants=[{name: a, workload: nap, lease: {cpus: 100%, lends: true}}, "
      "{name: b, workload: nap, lease: {cpus: 0, borrows: true}}]";
  const Outcome lent = run({"sharing=elastic", tenants, "a.arrivals={kind: periodic, rate: 20}"}).tenants[1].outcome;
  EXPECT_TRUE(lent.cpus.empty());
  EXPECT_GT(lent.samples.size(), 2);
  EXPECT_EQ(run({"sharing=elastic", tenants, "a.lease.linger_us=1e9"}).tenants[1].outcome.fault, std::nullopt);
}

TEST_F(Runs, AWrongResultIsReportedAndAFailedTaskIsThrown) {
  EXPECT_FALSE(run({"a.workload.flaw=wrong"}).tenants[0].verified());
  EXPECT_THROW(run({"a.workload.flaw=throws"}), TaskError);
  EXPECT_TRUE(run({}).tenants[0].verified());
}

}  // namespace
}  // namespace smlease::experiments
