#include "fake_lane.hpp"

namespace smlease::detail {
namespace {

using namespace std::chrono_literals;
using Kind = AttemptOrder::Kind;

class Dispatching : public ::testing::Test {
 protected:
  void launch(int count) {
    for (int i = 0; i < count; ++i) {
      dispatcher.add();
      dispatcher.poll();
    }
  }

  /// Polls while the device does nothing.
  void poll_for(Clock::duration time) {
    for (; time > 0us; time -= 5us) {
      device.pass(5us);
      dispatcher.poll();
    }
  }

  FakeLane device;
  Dispatcher dispatcher{device};
};

TEST_F(Dispatching, AnUndisturbedChainTakesOneStreamAndNoQueries) {
  device.resize(8, 1, true);
  launch(1000);
  EXPECT_EQ(device.orders.size(), Dispatcher::kWidestWindow);
  for (int round = 0; round < 1000 && dispatcher.finished() < 1000; ++round) {
    device.run_until_idle();
    poll_for(5us);
  }
  EXPECT_EQ(dispatcher.finished(), 1000U);
  EXPECT_EQ(device.orders.size(), 1000U);
  EXPECT_EQ(device.streams(), 1);
  EXPECT_EQ(device.queries, 0);
}

TEST_F(Dispatching, AnEmptyLeaseParksLaunchesUntilItGrows) {
  launch(3);
  poll_for(1ms);
  EXPECT_TRUE(device.orders.empty());
  device.resize(1, 1, false);
  dispatcher.poll();
  EXPECT_EQ(device.orders.size(), 3U);
}

TEST_F(Dispatching, AttemptsThatAllWentAstrayAreReplayedFewAtATimeAndEverLessOften) {
  device.astray = 1;
  device.resize(1, 1, false);
  launch(20);
  for (int i = 0; i < 1000; ++i) {
    device.run_until_idle();
    poll_for(10us);
  }
  EXPECT_EQ(dispatcher.finished(), 0U);
  EXPECT_GT(device.count(Kind::replay), 20);
  EXPECT_LT(device.count(Kind::replay), 150);
  EXPECT_EQ(device.orders.back().turn, 2U);
}

TEST_F(Dispatching, GrowthGetsAHelperAtTheNextPollEvenAfterAShrinkThatWentUnseen) {
  device.resize(8, 1, true);
  launch(10);
  device.resize(0, 1, false);
  device.resize(8, 1, true);
  dispatcher.poll();
  ASSERT_EQ(device.orders.size(), 12U);
  EXPECT_EQ(device.orders[10].kind, Kind::helper);
  EXPECT_EQ(device.orders[10].turn, 1U);
  EXPECT_NE(device.orders[10].stream, device.orders[0].stream);
}

TEST_F(Dispatching, ALongKernelOnAnExactCoverIsLeftAlone) {
  device.underfilled = true;
  device.resize(8, 1, true);
  launch(1);
  poll_for(10ms);
  EXPECT_EQ(device.orders.size(), 1U);
  EXPECT_LT(device.queries, 70);
}

TEST_F(Dispatching, AnUnderfilledLeaseGetsHelpersOnFewStreams) {
  device.underfilled = true;
  device.resize(7, 1, false);
  launch(1);
  poll_for(10ms);
  EXPECT_EQ(device.count(Kind::helper), 3);
}

TEST_F(Dispatching, AStuckAttemptAtAFinishedLaunchHoldsNothingUp) {
  device.resize(8, 1, true);
  launch(5);
  device.resize(16, 2, true);
  launch(2000);
  for (int i = 0; i < 100'000 && dispatcher.finished() < dispatcher.launched(); ++i) {
    device.step(1);
    device.pass(1us);
    dispatcher.poll();
  }
  EXPECT_EQ(dispatcher.finished(), dispatcher.launched());
}

TEST(DispatchingProperty, EveryBlockRunsOnceAndInTurnWhateverTheDeviceDoes) {
  constexpr unsigned kLaunches = 700;
  for (unsigned seed = 1; seed <= 40 && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    FakeLane device(seed);
    Dispatcher dispatcher(device);
    device.astray = 0.2 * below(5);
    const int resize_odds = 20 << below(6);
    int stalled = -1;

    for (int steps = 0; dispatcher.finished() < kLaunches; ++steps) {
      ASSERT_LT(steps, 3'000'000) << "stuck at launch " << dispatcher.finished().value() + 1;
      if (dispatcher.launched() < kLaunches && below(10) == 0) dispatcher.add();
      if (below(resize_odds) == 0) device.resize(below(4), below(6), below(2) == 0);
      if (below(300) == 0) device.underfilled = !device.underfilled;
      // A stream may stall, and for very long if it has only attempts at finished launches left.
      if (stalled < 0 && device.streams() > 0) stalled = below(device.streams());
      if (stalled >= 0 && below(device.is_stale(stalled) ? 20'000 : 100) == 0) stalled = -1;
      for (int stream = 0; stream < device.streams(); ++stream) {
        if (stream != stalled && below(2) == 0) device.step(stream);
      }
      device.pass(below(8) * 1us);
      if (below(3) == 0) dispatcher.poll();
      ASSERT_LE(dispatcher.finished(), device.finished());
    }
    EXPECT_EQ(device.count(Kind::first), static_cast<int>(kLaunches));
    EXPECT_LE(device.streams(), Dispatcher::kMostStreams);
  }
}

}  // namespace
}  // namespace smlease::detail
