// Which cores the runtime's threads are held to.
#include "support/tasks.hpp"

#include <gmock/gmock.h>

#include <array>
#include <optional>

namespace smlease::testing {
namespace {

// What the fake machine has last held this thread to. Empty means any core.
thread_local std::optional<CpuSet> held_to;

class Threads : public ::testing::Test {
 protected:
  [[nodiscard]] Runtime make_runtime(const CpuSet& spare_cores = {}) {
    Hardware hardware = fake_hardware({.cores = 4, .gpus = 1});
    hardware.spare_cores = spare_cores;
    hardware.pin = [this](const CpuSet& cpus) { held_to = cpus, ++pins_; };
    return Runtime::on(std::move(hardware));
  }
  [[nodiscard]] static CpuSet device_thread(const Context& context) {
    return context.run([](CudaTask&) { return held_to.value(); });
  }
  [[nodiscard]] CpuSet background_thread() const {
    CpuSet cpus;
    acquire(read(runtime_.token()), [&](auto) { cpus = held_to.value(); });
    runtime_.wait();
    return cpus;
  }

  std::atomic<int> pins_ = 0;
  Runtime runtime_ = make_runtime();
};

TEST_F(Threads, ThoseWithoutACoreKeepToUnleasedCoresOrElseToTheirContexts) {
  const Context context = runtime_.context({.cpus = CpuSet::of({0}), .sms = 8});
  const Context other = runtime_.context({.cpus = CpuSet::of({1})});
  EXPECT_EQ(device_thread(context), CpuSet::of({2, 3}));
  EXPECT_EQ(background_thread(), CpuSet::of({2, 3}));
  other.resize({.cpus = CpuSet::of({1, 2})});
  EXPECT_TRUE(eventually([&] { return device_thread(context) == CpuSet::of({0, 3}); }));
  EXPECT_EQ(background_thread(), CpuSet::of({3}));
  other.resize({.cpus = all});
  EXPECT_TRUE(eventually([&] { return device_thread(context) == CpuSet::of({0}); }));
  EXPECT_EQ(background_thread(), CpuSet());
  runtime_.resize({{context, {.cpus = 0}}, {other, {.cpus = all}}});
  EXPECT_TRUE(eventually([&] { return device_thread(context).empty(); }));
}

TEST_F(Threads, CoresBeyondTheRuntimesCountAsUnleased) {
  EXPECT_EQ(device_thread(make_runtime(CpuSet::of({8, 9})).context({.cpus = all, .sms = 8})), CpuSet::of({8, 9}));
}

TEST_F(Threads, TwoDeviceWorkersAreNotForcedOntoOneCore) {
  const Context cores = runtime_.context({.cpus = CpuSet::range(0, 3)});
  const Context first = runtime_.context({.sms = 8});
  EXPECT_TRUE(eventually([&] { return device_thread(first) == CpuSet::of({3}); }));
  const Context second = runtime_.context({.sms = 8});
  EXPECT_TRUE(eventually([&] { return device_thread(first).empty(); }));
  second.close();
  EXPECT_TRUE(eventually([&] { return device_thread(first) == CpuSet::of({3}); }));
}

TEST_F(Threads, ADeviceWorkerFollowsAnExchangeOfCores) {
  const CpuSet low = CpuSet::of({0, 1});
  const CpuSet high = CpuSet::of({2, 3});
  const Context context = runtime_.context({.cpus = low, .sms = 8});
  const Context other = runtime_.context({.cpus = high});
  EXPECT_TRUE(eventually([&] { return device_thread(context) == low; }));
  runtime_.resize({{context, {.cpus = high}}, {other, {.cpus = low}}});
  EXPECT_TRUE(eventually([&] { return device_thread(context) == high; }));
}

TEST_F(Threads, MovingSmsMovesNoThread) {
  const Context context = runtime_.context({.sms = 8});
  ASSERT_TRUE(eventually([&] { return device_thread(context).size() == 4; }));
  const int before = pins_;
  context.resize({.sms = 16}).wait();
  EXPECT_EQ(device_thread(context).size(), 4);
  EXPECT_EQ(pins_, before);
}

/// A task, plain or for the whole lease, that is waiting in its body on core 0.
class AWaitingTask : public Threads, public ::testing::WithParamInterface<bool> {
 protected:
  void start(const Context& context) {
    const Task awaited = elsewhere_.submit(call(), [this] { awaited_.pass(); });
    task_ = context.submit({.whole_lease = GetParam()}, call(), [this, awaited] {
      awaited.wait();
      resumed_on_ = held_to.value();
      resumed_.pass();
    });
    ASSERT_TRUE(is_in(context, TaskState::waiting));
  }
  [[nodiscard]] static bool is_in(const Context& context, TaskState state) {
    return eventually([&] { return std::ranges::count(context.backlog().tasks, state, &UnfinishedTask::state) > 0; });
  }

  Gate awaited_;
  Gate resumed_;
  CpuSet resumed_on_;
  Task task_;
  Context elsewhere_ = runtime_.context({.cpus = CpuSet::of({3})});
  Context context_ = runtime_.context({.cpus = CpuSet::of({0})});
};

TEST_P(AWaitingTask, GoesOnOnlyWhenItsContextHasACoreAgain) {
  start(context_);
  context_.resize({.cpus = 0}).wait();
  resumed_.open();
  awaited_.open();
  EXPECT_TRUE(is_in(context_, TaskState::parked));
  context_.resize({.cpus = CpuSet::of({2})});
  task_.wait();
  EXPECT_EQ(resumed_on_, CpuSet::of({2}));
}

TEST_P(AWaitingTask, IsCancelledIfItsContextClosesWithoutACore) {
  start(context_);
  context_.resize({.cpus = 0});
  awaited_.open();
  context_.close();
  EXPECT_THAT(message_of<TaskError>([&] { task_.wait(); }), ::testing::HasSubstr("no core to finish it on"));
  EXPECT_TRUE(resumed_on_.empty());
}

TEST_P(AWaitingTask, KeepsItsCoreFromTheNextHolderOnceItHasGoneOn) {
  const Context taker = runtime_.context({});
  start(context_);
  awaited_.open();
  ASSERT_TRUE(resumed_.reached());
  const Change change = runtime_.resize({{context_, {.cpus = 0}}, {taker, {.cpus = CpuSet::of({0})}}});
  EXPECT_FALSE(taker.submit(call(), [] {}).wait_for(kMoment));
  EXPECT_FALSE(change.done());
  resumed_.open();
  change.wait();
  runtime_.wait();
}

TEST_P(AWaitingTask, GetsACoreBackFromAHypervisor) {
  const Context spare = runtime_.context({.cpus = 1});
  start(context_);
  context_.resize({.cpus = 0}).wait();
  resumed_.open();
  awaited_.open();
  const auto supervision = runtime_.supervise({.contexts = {{context_, {.min = 0}}, {spare, {.min = 0}}}});
  EXPECT_TRUE(task_.wait_for(kPatience));
}

INSTANTIATE_TEST_SUITE_P(Threads, AWaitingTask, ::testing::Bool());

// Two contexts swap their halves of the machine, through a time with no cores, while their tasks wait for each other.
TEST_F(Threads, TasksThatWaitNeverShareACoreWithAnotherContexts) {
  const std::array contexts{runtime_.context({.cpus = 2}), runtime_.context({.cpus = 2})};
  std::array<std::array<std::atomic<int>, 2>, 4> users{};
  const std::function<void(int, int)> work = [&](int side, int depth) {
    for (int round = 0; round < 2; ++round) {
      if (depth > 0) contexts[side].submit({.whole_lease = depth == 3}, call(), [&] { work(side, depth - 1); }).wait();
      for (const int core : held_to.value()) ++users[core][side];
      std::this_thread::yield();
      for (const int core : held_to.value()) EXPECT_EQ(users[core][1 - side], 0) << "core " << core;
      for (const int core : held_to.value()) --users[core][side];
    }
  };
  for (const int side : {0, 1, 0, 1}) contexts[side].submit(call(), [&, side] { work(side, 5); });
  for (int first = 0; !runtime_.wait_for(1ms); first = 1 - first) {
    contexts[first].resize({.cpus = 0});
    runtime_.resize(
        {{contexts[first], {.cpus = CpuSet::range(0, 2)}}, {contexts[1 - first], {.cpus = CpuSet::range(2, 4)}}});
  }
}

TEST_F(Threads, ABorrowersTaskThatHasWaitedGoesOnOnlyWhenTheLenderIsIdle) {
  const Context lender = runtime_.context({.cpus = 1, .lends = true});
  const Context borrower = runtime_.context({.borrows = true});
  const Context elsewhere = runtime_.context({.cpus = 1});
  Gate awaited;
  Gate began;
  Gate busy;
  began.open();
  const Task slow = elsewhere.submit(call(), [&] { awaited.pass(); });
  const Task task = borrower.submit(call(), [&] { began.pass(), slow.wait(); });
  ASSERT_TRUE(began.reached());
  lender.submit(call(), [&] { busy.pass(); });
  ASSERT_TRUE(busy.reached());
  awaited.open();
  EXPECT_FALSE(task.wait_for(kMoment));
  busy.open();
  EXPECT_TRUE(task.wait_for(kPatience));
}

}  // namespace
}  // namespace smlease::testing
