// Why tasks are not finishing, and waits that could never end.
#include "support/tasks.hpp"

#include <gmock/gmock.h>

#include <array>
#include <cstdio>
#include <optional>
#include <random>
#include <string>
#include <vector>

namespace smlease::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::internal::CaptureStderr;
using ::testing::internal::GetCapturedStderr;

class Stalls : public ::testing::Test {
 protected:
  [[nodiscard]] static std::vector<TaskState> states(const Backlog& backlog) {
    std::vector<TaskState> found;
    found.reserve(backlog.tasks.size());
    for (const UnfinishedTask& task : backlog.tasks) found.push_back(task.state);
    return found;
  }

  /// The context's backlog, once its tasks are in those states.
  [[nodiscard]] static Backlog settled(const Context& context, const std::vector<TaskState>& expected) {
    Backlog backlog;
    eventually([&] { return states(backlog) == expected || states(backlog = context.backlog()) == expected; });
    EXPECT_EQ(states(backlog), expected) << backlog.to_string();
    backlog.tasks.resize(expected.size());
    return backlog;
  }

  /// What `wait` says before `rescue` is called, which happens a while after it has said anything.
  [[nodiscard]] static std::string said_by(const Action& wait, const Action& rescue) {
    CaptureStderr();
    const std::jthread rescuer([&] {
      eventually([] { return std::ftell(stderr) > 0; });
      std::this_thread::sleep_for(4 * kMoment);
      rescue();
    });
    wait();
    return GetCapturedStderr();
  }

  Hardware hardware_ = fake_hardware({.cores = 4, .gpus = 1});
  FakeDevice& gpu_ = as_fake(*hardware_.gpus.front());
  Runtime runtime_ = Runtime::on(hardware_, {.patience = 0s});
  Gate gate_;
  long value_ = 0;
  Variable<long> x_ = runtime_.variable(value_, "x");
  const Codelet<Action, VariableView<long>> with_x_{
      "with x", on_cpu([](CpuTask&, const Action& action, VariableView<long>) { action(); })};
};

TEST_F(Stalls, ABacklogNamesTheRootCauseAndWhatIsBehindIt) {
  const Context empty = runtime_.context({.name = "empty"});
  const Context working = runtime_.context({.name = "working", .cpus = 1});
  EXPECT_EQ(runtime_.backlog().to_string(), "no task is unfinished");
  empty.submit(affine(), 1L, 1L, read_write(x_));
  const Task second = working.submit(with_x_, [] {}, read_write(x_));
  working.submit({.after = {second}}, call(), [] {});

  const Backlog backlog = settled(working, {TaskState::parked, TaskState::behind_task, TaskState::behind_task});
  EXPECT_EQ(backlog.tasks[1].waits_for, 0U);
  EXPECT_EQ(backlog.tasks[1].handle, "handle 'x'");
  EXPECT_EQ(backlog.to_string(),
            "3 tasks are unfinished:\n"
            "  #0 'affine' in context 'empty' is parked: the lease is empty; resize or cancel the context\n"
            "  #1 'with x' in context 'working' waits for #0 'affine', through handle 'x'\n"
            "  #2 'call' in context 'working' waits for #1 'with x'");
  EXPECT_EQ(empty.backlog().unfinished, 1);
  empty.resize({.cpus = 1});
}

TEST_F(Stalls, ManyTasksWithOneCauseDoNotHideAnother) {
  const Context empty = runtime_.context({});
  const Context working = runtime_.context({.cpus = 1});
  for (int i = 0; i < 1000; ++i) empty.submit(call(), [] {});
  working.submit(call(), [&] { gate_.pass(); });
  ASSERT_TRUE(gate_.reached());
  working.submit(call(), [] {});
  const Backlog backlog = runtime_.backlog(3);
  EXPECT_THAT(states(backlog), ElementsAre(TaskState::parked, TaskState::ready, TaskState::running));
  EXPECT_EQ(backlog.tasks.back().worker.value().index, working.lease().cpus.front());
  EXPECT_THAT(backlog.to_string(), HasSubstr("and 999 more"));
  gate_.open();
  empty.resize({.cpus = 1});
}

TEST_F(Stalls, ABacklogNamesAnAcquireThatIsStillHeld) {
  const Context context = runtime_.context({.cpus = 1});
  const auto held = acquire(read(x_));
  context.submit(affine(), 1L, 1L, read_write(x_));
  EXPECT_EQ(settled(context, {TaskState::behind_acquire}).tasks[0].handle, "handle 'x'");
}

TEST_F(Stalls, ABacklogNamesWhoHasTheCommutingTurn) {
  const Context context = runtime_.context({.cpus = 2});
  for (int i = 0; i < 2; ++i) context.submit(with_x_, [&] { gate_.pass(); }, commute(x_));
  const UnfinishedTask second = settled(context, {TaskState::running, TaskState::commuting}).tasks[1];
  EXPECT_EQ(second.waits_for, 0U);
  EXPECT_EQ(second.handle, "handle 'x'");
  gate_.open();
}

TEST_F(Stalls, ABacklogFollowsAKernelOnItsDevice) {
  const Context context = runtime_.context({.sms = 8});
  gpu_.hold();
  context.submit(marked(), [](const SmSet&) {});
  EXPECT_THAT(settled(context, {TaskState::on_device}).to_string(), HasSubstr("GPU 0"));
  context.resize({.sms = 0});
  gpu_.resume();
  EXPECT_THAT(settled(context, {TaskState::parked}).to_string(), HasSubstr("marked launch"));
  context.resize({.sms = 8});
}

TEST_F(Stalls, ABacklogNamesATaskThatWaitsForDeviceMemory) {
  constexpr std::size_t kBytes = 1U << 20U;
  runtime_.gpu_memory(0).set_cap(kBytes * 3 / 2);
  const std::vector handles{runtime_.vector<char>(kBytes), runtime_.vector<char>(kBytes)};
  const Context context = runtime_.context({.sms = 8});
  const Codelet fill{"fill", on_cuda([](CudaTask& t, VectorView<char>) { as_fake(t.queue()).enqueue([] {}); })};
  gpu_.hold();
  for (const auto& handle : handles) context.submit(fill, write(handle));
  static_cast<void>(settled(context, {TaskState::awaiting_memory, TaskState::on_device}));
  gpu_.resume();
}

TEST_F(Stalls, ABorrowerWhoseLibraryKernelsStarveSaysSoBesideABusyLender) {
  const Context lender = runtime_.context({.sms = 128, .lends = true});
  const Context borrower = runtime_.context({.sms = 4, .borrows = true});
  borrower.submit(library(), [](const SmSet&) {}).wait();
  lender.submit(marked(), [&](const SmSet&) { gate_.pass(); });
  ASSERT_TRUE(gate_.reached());
  const Task task = borrower.submit(library(), [](const SmSet&) {});
  EXPECT_THAT(said_by([&] { task.wait(); }, [&] { gate_.open(); }), HasSubstr("no whole group of SMs of its own"));
}

TEST_F(Stalls, EveryWaitThatMakesNoProgressSaysWhyOnce) {
  const Context empty = runtime_.context({.name = "empty", .window = 1});
  Task task;
  const std::vector<Action> waits{[&] { task.wait(); }, [&] { runtime_.wait(); },
                                  [&] { static_cast<void>(acquire(read(x_))); },
                                  [&] { empty.submit(call(), [] {}).wait(); }, [&] { x_ = {}; }};
  for (const Action& wait : waits) {
    empty.resize({.cpus = 0}).wait();
    task = empty.submit(affine(), 1L, 1L, read_write(x_));
    const std::string said = said_by(wait, [&] { empty.resize({.cpus = 1}); });
    EXPECT_THAT(said, HasSubstr("'affine' in context 'empty' is parked"));
    EXPECT_EQ(said.find("no progress"), said.rfind("no progress"));
  }
  EXPECT_EQ(value_, waits.size());
}

TEST_F(Stalls, AWaitForATaskThatIsRunningSaysNothing) {
  const Context empty = runtime_.context({});
  const Context working = runtime_.context({.cpus = 1});
  empty.submit(call(), [] {});
  CaptureStderr();
  working.submit(call(), [] { std::this_thread::sleep_for(8 * kMoment); });
  working.submit(call(), [] {}).wait();
  EXPECT_THAT(GetCapturedStderr(), IsEmpty());
  empty.resize({.cpus = 1});
}

TEST_F(Stalls, ABacklogCanBeAskedForAtAnyTime) {
  const Context context = runtime_.context({.cpus = 2, .sms = 8});
  const std::jthread asker([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_LE(runtime_.backlog().tasks.size(), Backlog::kUsualLength);
  });
  for (int i = 0; i < 300; ++i) {
    const Codelet own{"own", on_cpu([text = std::string(50, 'x')](CpuTask&, VariableView<long> x) { ++*x; })};
    context.submit(own, commute(x_));
    context.submit(affine(), 1L, 1L, read_write(x_));
    context.submit(call(), [&] { context.submit(call(), [] {}).wait(); });
  }
  context.wait();
  EXPECT_EQ(*acquire(read(x_)), 600);
}

TEST_F(Stalls, ATaskThatWaitsForItsOwnDependantGetsAnError) {
  const Context context = runtime_.context({.cpus = 1});
  const Context other = runtime_.context({.cpus = 1});
  const auto dependant = [&] { return other.submit(affine(), 1L, 1L, read_write(x_)); };
  const std::vector<Action> bodies{[&] { dependant().wait(); }, [&] { dependant(), other.wait(); },
                                   [&] { dependant(), other.close(); }, [&] { static_cast<void>(acquire(read(x_))); },
                                   [&] { other.run([&] { dependant().wait(); }); }};
  for (const Action& body : bodies) {
    std::string message;
    context.submit(with_x_, [&] { message = message_of<UsageError>(body); }, read_write(x_)).wait();
    EXPECT_THAT(message, AllOf(HasSubstr("would never end"), HasSubstr("'with x'")));
    other.wait();
  }
  EXPECT_EQ(*acquire(read(x_)), 4);
}

TEST_F(Stalls, AThreadThatWaitsBehindItsOwnAcquireGetsAnError) {
  const Context context = runtime_.context({.cpus = 1});
  const auto held = acquire(read(x_));
  const Task task = context.submit(affine(), 1L, 1L, read_write(x_));
  for (const Action& wait :
       std::vector<Action>{[&] { task.wait(); }, [&] { runtime_.wait(); }, [&] { context.close(); }}) {
    EXPECT_THAT(message_of<UsageError>(wait), HasSubstr("the same thread has acquired handle 'x'"));
  }
}

TEST_F(Stalls, ATaskThatWaitsForOneThatCommutesWithItGetsAnError) {
  const Context context = runtime_.context({.cpus = 2});
  const auto body = [&] { EXPECT_THROW(context.submit(with_x_, [] {}, commute(x_)).wait(), UsageError); };
  context.submit(with_x_, body, commute(x_));
  context.wait();
}

TEST_F(Stalls, ATaskMayDropTheLastCopiesOfAContextAndAHandleWhoseTasksFollowIt) {
  const Context context = runtime_.context({.cpus = 1});
  std::atomic<bool> closed = false;
  long result = 0;
  Variable<long> y = runtime_.variable(result);
  Context other = runtime_.context({.cpus = 1, .on_close = [&] { closed = true; }});
  const Task first = context.submit(call(), [&] { gate_.pass(), other = {}, y = {}; });
  const Task second = other.submit({.after = {first}}, affine(), 1L, 7L, read_write(y));
  gate_.open();
  EXPECT_TRUE(second.wait_for(kPatience));
  EXPECT_TRUE(eventually([&] { return closed.load(); }));
  runtime_.wait();
  EXPECT_EQ(result, 7);
}

TEST_F(Stalls, ATaskMayDropTheLastCopyOfAContextWhoseTaskWaitsForIt) {
  const Context context = runtime_.context({.cpus = 1});
  Context other = runtime_.context({.cpus = 1});
  const Task dropper = context.submit(call(), [&] { gate_.pass(), other = {}; });
  const Task waiter = other.submit(call(), [dropper] { dropper.wait(); });
  static_cast<void>(settled(other, {TaskState::running, TaskState::waiting}));
  gate_.open();
  EXPECT_NO_THROW(waiter.wait());
  runtime_.wait();
}

TEST_F(Stalls, AFullWindowIsRefusedOnlyIfAllOfItIsBehindTheThreadsOwnAcquire) {
  const Context context = runtime_.context({.cpus = 1, .window = 2});
  const auto held = acquire(read(x_));
  const Action submit_writer = [&] { context.submit(affine(), 1L, 1L, read_write(x_)); };
  submit_writer();
  context.submit(call(), [] { std::this_thread::sleep_for(5 * kMoment); });
  EXPECT_NO_THROW(submit_writer());
  EXPECT_THAT(message_of<UsageError>(submit_writer), HasSubstr("would never end"));
}

TEST_F(Stalls, AViewThatWasMovedToAnotherThreadIsWaitedFor) {
  const Context context = runtime_.context({.cpus = 1});
  const std::jthread other([held = acquire(read(x_))] { std::this_thread::sleep_for(4 * kMoment); });
  EXPECT_NO_THROW(context.submit(affine(), 1L, 1L, read_write(x_)).wait());
}

TEST_F(Stalls, WaitsThatHaveOneCauseSayItOnceBetweenThem) {
  const Context empty = runtime_.context({});
  const Context context = runtime_.context({.cpus = 1});
  const Task parked = empty.submit(call(), [] {});
  const auto wait = [&] { context.run([&] { context.run([&] { parked.wait(); }); }); };
  const std::string said = said_by(wait, [&] { empty.resize({.cpus = 1}); });
  EXPECT_THAT(said, HasSubstr("is parked"));
  EXPECT_EQ(said.find("no progress"), said.rfind("no progress")) << said;
}

TEST_F(Stalls, ABacklogAndWatchedWaitsDisturbNoChurn) {
  const Context parent = runtime_.context({.cpus = 2, .sms = 32, .lends = true});
  const std::jthread asker([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::yield()) {
      const Backlog backlog = runtime_.backlog();
      EXPECT_LE(backlog.tasks.size(), std::min(backlog.unfinished, Backlog::kUsualLength));
    }
  });
  constexpr int kRounds = 5;
  constexpr int kSteps = 16;
  const auto churn = [&](unsigned seed, long& sum) {
    std::mt19937 random(seed);
    for (int round = 0; round < kRounds; ++round, runtime_.wait()) {
      const Context context =
          random() % 2 == 0 ? parent.context({.cpus = 1, .sms = 8}) : runtime_.context({.sms = 8, .borrows = true});
      const auto own = runtime_.variable(sum);
      const Action add = [=, this] { context.submit(affine(), 1L, 1L, commute(x_)); };
      const Action add_own = [=] { parent.submit(affine(), 1L, 1L, read_write(own)); };
      const std::vector<Action> steps{[&] { parent.submit(call(), [=] { parent.submit(call(), add).wait(); }); },
                                      [&] { parent.submit({.whole_lease = true}, call(), add); },
                                      [&] { parent.submit({.on_done = [=](const auto&) { add(); }}, call(), [] {}); },
                                      [&] { acquire(read(x_), [=](auto) { add(); }); },
                                      [&] { static_cast<void>(acquire(read(x_))), add(); },
                                      [&] { context.resize({.sms = 0}), add(), context.resize({.sms = 8}); }};
      for (int step = 0; step < kSteps; ++step) steps[random() % steps.size()]();
      // That task may have the last copies of the context and of the handle.
      parent.submit(call(), [context, add_own] { add_own(); });
    }
  };
  std::array<long, 2> sums{};
  {
    const std::jthread other([&] { churn(1, sums[1]); });
    churn(0, sums[0]);
  }
  EXPECT_THAT(sums, ElementsAre(kRounds, kRounds));
  EXPECT_EQ(*acquire(read(x_)), 2 * kRounds * kSteps);
}

}  // namespace
}  // namespace smlease::testing
