#include "support/tasks.hpp"

#include <smlease/contexts/hypervisors/lay_out.hpp>
#include <smlease/contexts/hypervisors/splits.hpp>

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <stdexcept>

namespace smlease::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::Le;

constexpr int kSms = 132;

/// A saturated context whose tasks take `seconds` on one SM, and gain nothing from more than `knee`.
Observation busy(int held, std::uint64_t tasks, double seconds = 0.1, int knee = kSms) {
  Observation seen{.held = held, .min = 8, .max = kSms, .unfinished = tasks, .waiting = true, .busy = 1};
  seen.throughput = 1;
  seen.scaling_known = true;
  for (int n = 0; n <= kSms; ++n) seen.seconds.push_back(n == 0 ? 1e9 : seconds / std::min(n, knee));
  return seen;
}

Observation resting(int held) { return {.held = held, .min = 8, .max = kSms}; }

/// Plays periods to a hypervisor, applies its decisions, and checks them against the limits.
class Script {
 public:
  using Scene = std::function<std::vector<Observation>(const Split& held, int period)>;

  Script(const std::string& name, Split held) : hypervisor_(built_in_hypervisor(name)()), held_(std::move(held)) {}

  const Split& play(int periods, const Scene& scene, Resource resource = Resource::sms, int total = kSms) {
    changes_ = 0;
    for (int period = 0; period < periods; ++period) {
      const Situation situation{
          .resource = resource, .period = 0.002, .total = total, .contexts = scene(held_, period)};
      const Split next = hypervisor_->decide(situation);
      EXPECT_LE(std::reduce(next.begin(), next.end()), total);
      for (std::size_t i = 0; i < next.size(); ++i) {
        EXPECT_THAT(next[i], AllOf(Ge(situation.contexts[i].min), Le(situation.contexts[i].max)));
      }
      changes_ += std::exchange(held_, next) != next ? 1 : 0;
    }
    return held_;
  }

  /// In the last play.
  [[nodiscard]] int changes() const { return changes_; }

 private:
  std::unique_ptr<Hypervisor> hypervisor_;
  Split held_;
  int changes_ = 0;
};

TEST(IdleHypervisor, MovesWhatSitsUnusedAndReturnsItAtOnce) {
  Script script("idle", {100, 32});
  const auto both = [](const Split& held, int) { return std::vector{busy(held[0], 9), busy(held[1], 9)}; };
  EXPECT_THAT(script.play(10, both), ElementsAre(100, 32));
  EXPECT_THAT(script.play(10, [](const Split& held, int) { return std::vector{resting(held[0]), busy(held[1], 9)}; }),
              ElementsAre(8, 124));
  EXPECT_THAT(script.play(1, both), ElementsAre(100, 32));
}

TEST(IdleHypervisor, LeavesAContextTheCoresThatItUses) {
  const auto scene = [](const Split& held, int) {
    return std::vector<Observation>{{.held = held[0], .min = 1, .max = 16, .unfinished = 3, .busy = 3.0 / held[0]},
                                    {.held = held[1], .min = 1, .max = 16, .waiting = true, .busy = 1}};
  };
  EXPECT_THAT(Script("idle", {8, 8}).play(20, scene, Resource::cpus, 16), ElementsAre(3, 13));
}

TEST(FinishTogether, SplitsByRemainingWorkAndByScaling) {
  const auto linear = [](const Split& held, int) { return std::vector{busy(held[0], 3000), busy(held[1], 1000)}; };
  EXPECT_THAT(Script("finish_together", {66, 66}).play(5, linear), ElementsAre(99, 33));
  const auto knee = [](const Split& held, int) {
    return std::vector{busy(held[0], 1000, 0.1, 30), busy(held[1], 3000)};
  };
  EXPECT_THAT(Script("finish_together", {66, 66}).play(5, knee), ElementsAre(30, 102));
}

TEST(ThroughputHypervisor, TakesWhatAContextCannotUseAndHeedsWeights) {
  const auto knee = [](const Split& held, int) { return std::vector{busy(held[0], 9, 0.1, 24), busy(held[1], 9)}; };
  EXPECT_THAT(Script("throughput", {66, 66}).play(5, knee), ElementsAre(24, 108));
  const auto weighted = [](const Split& held, int) {
    std::vector seen{busy(held[0], 9), busy(held[1], 9)};
    seen[0].weight = 2;
    seen[0].max = 100;
    return seen;
  };
  EXPECT_THAT(Script("throughput", {66, 66}).play(5, weighted), ElementsAre(100, 32));
}

TEST(ThroughputHypervisor, ProbesOnceWhenScalingIsNotKnown) {
  Script script("throughput", {66, 66});
  script.play(500, [](const Split& held, int) {
    std::vector seen{busy(held[0], 9), busy(held[1], 9)};
    seen[0].scaling_known = false;
    return seen;
  });
  EXPECT_EQ(script.changes(), 1);
}

/// A service with a target of 2 ms whose latency is `work` over its SMs, and ten times that below `cliff`.
Script::Scene service(double work, int cliff = 0) {
  return [=](const Split& held, int) {
    std::vector seen{busy(held[0], 1), busy(held[1], 9)};
    seen[0].latency_target = 0.002;
    seen[0].latencies.assign(50, work / held[0] * (held[0] < cliff ? 10 : 1));
    return seen;
  };
}

TEST(LatencyHypervisor, FindsASmallLeaseThatHoldsTheTargetFromEitherSide) {
  for (const int start : {8, 124}) {
    Script script("latency", {start, kSms - start});
    const Split split = script.play(300, service(0.08));
    EXPECT_THAT(split[0], AllOf(Ge(40), Le(46)));
    EXPECT_EQ(split[0] + split[1], kSms);
    script.play(1000, service(0.08));
    EXPECT_EQ(script.changes(), 0);
    EXPECT_THAT(script.play(300, service(0.16))[0], AllOf(Ge(80), Le(90)));
  }
}

TEST(LatencyHypervisor, SeldomReturnsToASizeThatFailed) {
  Script script("latency", {124, 8});
  script.play(2000, service(0.02, 60));
  EXPECT_THAT(script.play(5000, service(0.02, 60))[0], AllOf(Ge(60), Le(75)));
  EXPECT_LE(script.changes(), 6);
}

TEST(Hypervisors, NoneOscillatesUnderNoiseOrFlappingDemand) {
  for (const std::string& name : hypervisor_names()) {
    for (const int beat : {0, 1, 3, 5}) {
      std::mt19937 random(1);
      std::uniform_real_distribution noise(0.099, 0.101);
      const auto scene = [&](const Split& held, int period) {
        const bool rests = beat > 0 && period / beat % 2 == 0;
        return std::vector{rests ? resting(held[0]) : busy(held[0], 1000, noise(random)),
                           busy(held[1], 2000, noise(random))};
      };
      Script script(name, {66, 66});
      script.play(100, scene);
      script.play(200, scene);
      EXPECT_EQ(script.changes(), 0) << name << " with a beat of " << beat;
    }
  }
}

TEST(Hypervisors, AllKeepToTheLimitsWhateverTheySee) {
  std::mt19937 random(2);
  for (const std::string& name : hypervisor_names()) {
    Script(name, {0, 32, 100}).play(150, [&](const Split& held, int) {
      std::vector<Observation> seen;
      for (const int units : held) {
        Observation& context = seen.emplace_back(random() % 3 == 0 ? resting(units) : busy(units, random() % 500));
        if (random() % 4 == 0) context.seconds.clear();
        context.min = std::array{0, 20, 4}[seen.size() - 1];
        context.max = std::array{50, 40, kSms}[seen.size() - 1];
        if (seen.size() < 3) context.latency_target = 0.001;
        context.latencies.assign(100, random() % 2 == 0 ? 0.0015 : 0.0001);
      }
      return seen;
    });
  }
}

TEST(LayOut, CutsAtGroupsWhereTheLimitsAllowAndLeavesTheGapInTheMiddle) {
  const Units all = Units::range(0, 32);
  const Units starts = Units::of({0, 8, 16, 24});
  const auto lay_out = [](const Units& units, const std::vector<detail::LeaseSize>& sizes, const Units& groups) {
    const auto cuts = groups.empty() ? detail::Cuts::anywhere : detail::Cuts::between_groups;
    return detail::lay_out(units, sizes, groups, cuts).value();
  };
  EXPECT_THAT(lay_out(all, {{13, 0, 32}, {10, 0, 32}}, {}), ElementsAre(Units::range(0, 13), Units::range(22, 32)));
  EXPECT_THAT(lay_out(all, {{13, 0, 32}, {19, 0, 32}}, starts), ElementsAre(Units::range(0, 16), Units::range(16, 32)));
  EXPECT_THAT(lay_out(all, {{13, 0, 32}, {19, 17, 32}}, starts), ElementsAre(Units::range(0, 8), Units::range(8, 32)));
  EXPECT_THAT(lay_out(all, {{13, 9, 15}, {19, 0, 32}}, starts), ElementsAre(Units::range(0, 13), Units::range(13, 32)));
}

/// A hypervisor from a function.
class Scripted final : public Hypervisor {
 public:
  using Decide = std::function<Split(const Situation&)>;

  explicit Scripted(Decide decide) : decide_(std::move(decide)) {}
  Split decide(const Situation& situation) override { return decide_(situation); }

  static HypervisorChoice from(const Decide& decide) {
    return [decide] { return std::make_unique<Scripted>(decide); };
  }

 private:
  Decide decide_;
};

class Supervising : public ::testing::Test {
 protected:
  /// Keeps submitting to `context` until the condition holds.
  static bool load_until(const Context& context, const Codelet<OnSms>& kernel, const std::function<bool()>& condition) {
    return eventually([&] {
      while (context.stats().submitted - context.stats().finished < 20) {
        context.submit(kernel, [](const SmSet& sms) { std::this_thread::sleep_for(100'000us / sms.size()); });
      }
      return condition();
    });
  }

  Runtime runtime_ = fake_runtime({.cores = 4, .gpus = 1});
  Context a_ = runtime_.context({.name = "a", .cpus = 2, .sms = 64});
  Context b_ = runtime_.context({.name = "b", .cpus = 2, .sms = 68});
};

TEST_F(Supervising, SmsFollowTheWorkWithinTheLimits) {
  for (const std::string name : {"idle", "finish_together", "throughput"}) {
    const Runtime runtime = fake_runtime({.gpus = 1});
    const Context few = runtime.context({.sms = 16});
    const Context many = runtime.context({.sms = 116});
    const auto supervision = runtime.supervise({name, {{.context = few, .sms = {.max = 100}}, {many}}});
    EXPECT_TRUE(load_until(few, marked(), [&] { return few.lease().sms.size() == 100; })) << name;
    few.wait();
    EXPECT_TRUE(load_until(many, marked(), [&] { return many.lease().sms.size() > 100; })) << name;
    supervision.stop();
  }
}

TEST_F(Supervising, CoresFollowTheWorkAndAClosedContextLeavesItsOwn) {
  const auto supervision = runtime_.supervise({"idle", {{a_}, {b_}}});
  Gate gate;
  for (int i = 0; i < 8; ++i) a_.submit(call(), [&] { gate.pass(); });
  EXPECT_TRUE(gate.reached(3));
  EXPECT_EQ(b_.lease().cpus.size(), 1);
  b_ = {};
  EXPECT_TRUE(gate.reached(4));
  gate.open();
  a_.wait();
}

TEST_F(Supervising, AContextThatTheApplicationMovesDoesNotGrowByWhatItLeft) {
  std::atomic<int> decisions = 0;
  const auto everything = [&](const Situation& situation) { return ++decisions, Split{situation.total}; };
  const CpuSet elsewhere = b_.lease().cpus;
  b_ = {};
  const auto supervision = runtime_.supervise({Scripted::from(everything), {{a_}}});
  a_.resize({.cpus = elsewhere});
  const int before = decisions;
  ASSERT_TRUE(eventually([&] { return decisions > before + 4; }));
  EXPECT_EQ(a_.lease().cpus.size(), 2);
}

TEST_F(Supervising, AContextLeftWithNothingGetsUnitsAgainWhenItHasWork) {
  for (const std::string name : {"idle", "finish_together", "throughput"}) {
    const Context late = runtime_.context({});
    const auto supervision = runtime_.supervise({name, {{a_, {.min = 0}, {.min = 0}}, {late, {.min = 0}, {.min = 0}}}});
    for (const Context& context : {late, a_, late, a_}) {
      EXPECT_TRUE(context.submit(call(), [] {}).wait_for(kPatience)) << name;
      EXPECT_TRUE(context.submit(marked(), [](const SmSet&) {}).wait_for(kPatience)) << name;
    }
    supervision.stop();
    runtime_.resize({{late, {.cpus = 0, .sms = 0}}, {a_, {.cpus = 2, .sms = 64}}});
  }
}

TEST_F(Supervising, AUsersHypervisorSeesTheLoadAndLibraryKernelsGetWholeGroups) {
  const auto decide = [](const Situation& situation) {
    const Observation& a = situation.contexts[0];
    const bool informed = situation.resource == Resource::sms && situation.step == 8 && a.name == "a" && a.waiting &&
                          a.unfinished > 0 && a.throughput > 0 && !a.latencies.empty() && !a.seconds.empty();
    return informed ? Split{43, 89} : held_split(situation);
  };
  const auto supervision = runtime_.supervise({Scripted::from(decide), {{a_}, {b_}}});
  EXPECT_TRUE(load_until(a_, library(), [&] { return a_.lease().sms == SmSet::range(0, 40); }));
  supervision.stop();
  EXPECT_EQ(supervision.changes(), 1U);
}

TEST_F(Supervising, AHypervisorThatBreaksTheLimitsIsStoppedAndReported) {
  std::atomic<bool> asked = false;
  const auto greedy = [&](const Situation&) { return asked = true, Split{4, 0}; };
  const auto supervision = runtime_.supervise({Scripted::from(greedy), {{a_}, {b_}}});
  ASSERT_TRUE(eventually([&] { return asked.load(); }));
  EXPECT_THAT(message_of<UsageError>([&] { supervision.stop(); }), HasSubstr("[4, 0]"));
  EXPECT_EQ(b_.lease().cpus.size(), 2);
}

TEST_F(Supervising, OptionsThatMakeNoSenseAreRefused) {
  const auto refusal = [&](const SupervisionOptions& options) {
    return message_of<UsageError>([&] { static_cast<void>(runtime_.supervise(options)); });
  };
  EXPECT_THAT(message_of<UsageError>([] { HypervisorChoice{"fair"}; }), HasSubstr("idle, finish_together"));
  EXPECT_THAT(refusal({}), HasSubstr("at least one"));
  EXPECT_THAT(refusal({"idle", {{a_}}, 0s}), HasSubstr("period"));
  EXPECT_THAT(refusal({"idle", {{a_}, {a_}}}), HasSubstr("overlaps"));
  EXPECT_THAT(refusal({"idle", {{.context = a_, .sms = {9, 8}}}}), HasSubstr("minimum"));
  EXPECT_THAT(refusal({"idle", {{.context = a_, .cpus = {.min = 4}}, {b_}}}), HasSubstr("add up to 5 cores"));
  EXPECT_THAT(refusal({"idle", {{fake_runtime().context({})}}}), HasSubstr("another runtime"));
  const auto first = runtime_.supervise({"idle", {{b_}}});
  EXPECT_THAT(refusal({"idle", {{a_}, {b_}}}), HasSubstr("already"));
  EXPECT_THAT(refusal({"idle", {{a_}}}), HasSubstr("nothing was thrown"));
}

}  // namespace
}  // namespace smlease::testing
