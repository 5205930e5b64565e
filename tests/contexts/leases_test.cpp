#include "leases_fixture.hpp"

#include <gmock/gmock.h>

#include <vector>

namespace smlease::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

TEST_F(Leases, AreDisjointAndAsReportedAfterChurn) {
  Context a = runtime_.context({.sms = 40});
  const Context b = runtime_.context({.sms = 50});
  a = {};
  const Context c = runtime_.context({.sms = 70});
  EXPECT_EQ(sms_seen(b), b.lease().sms);
  EXPECT_EQ(sms_seen(c), c.lease().sms);
  EXPECT_EQ((b.lease().sms | c.lease().sms).size(), 120);
}

TEST_F(Leases, AreGrantedAsAskedOrRefusedWithWhatIsFree) {
  for (const int sms : {1, 7, 66, 132}) EXPECT_EQ(runtime_.context({.sms = sms}).lease().sms.size(), sms);
  const Context held = runtime_.context({.cpus = 1, .sms = SmSet::range(8, 32)});
  EXPECT_THAT(message_of<ResourceError>([&] { static_cast<void>(runtime_.context({.name = "big", .sms = 133})); }),
              AllOf(HasSubstr("'big'"), HasSubstr("133 SMs"), HasSubstr("108"), HasSubstr("0-7,32-131")));
  EXPECT_THROW(held.resize({.cpus = 2, .sms = 133}), ResourceError);
  EXPECT_THROW(held.resize({.cpus = -1}), UsageError);
  EXPECT_THROW(held.resize({.gpus = {{2, 1}}}), ResourceError);
  EXPECT_EQ(held.lease().sms, SmSet::range(8, 32));
  EXPECT_EQ(held.lease().cpus.size(), 1);
}

TEST_F(Leases, LibraryKernelsGetTheWholeGroupsInside) {
  const Context context = runtime_.context({.sms = SmSet::range(5, 30)});
  EXPECT_EQ(context.lease().library_sms, SmSet::range(8, 24));
  EXPECT_EQ(sms_seen(context, library()), SmSet::range(8, 24));
  context.resize({.sms = SmSet::range(40, 48)});
  EXPECT_EQ(sms_seen(context, library()), SmSet::range(40, 48));
  context.resize({.sms = 3});
  EXPECT_THROW(sms_seen(context, library()), TaskError);
}

TEST_F(Leases, SpanSeveralGpus) {
  const Context context = runtime_.context({.sms = 8, .gpu = 1, .gpus = {{0, 16}}});
  EXPECT_EQ(context.lease().sms.size(), 8);
  ASSERT_EQ(context.workers().size(), 2U);
  for (const Worker& worker : context.workers()) {
    int sms = 0;
    context.submit({.worker = worker.id}, marked(), [&](const SmSet& seen) { sms = seen.size(); }).wait();
    EXPECT_EQ(sms, worker.index == 0 ? 16 : 8);
  }
}

TEST_F(Leases, AnEmptyOneParksItsTasks) {
  const Context context = runtime_.context({});
  long value = 0;
  const auto x = runtime_.variable(value);
  for (int i = 0; i < 100; ++i) context.submit(affine(), 1L, 1L, read_write(x));
  EXPECT_FALSE(context.wait_for(kMoment));
  EXPECT_EQ(context.stats().finished, 0U);
  context.resize({.cpus = 1});
  EXPECT_EQ(*acquire(read(x)), 100);
}

TEST_F(Leases, QueuedTasksFollowTheLeaseToAnotherKindOfWorker) {
  const Context context = runtime_.context({.cpus = 1});
  Gate gate;
  std::vector<long> values(50);
  context.submit(call(), [&] { gate.pass(); });
  ASSERT_TRUE(gate.reached());
  std::vector<Variable<long>> handles;
  for (long& value : values)
    context.submit(affine(), 1L, 1L, read_write(handles.emplace_back(runtime_.variable(value))));
  const Change change = context.resize({.cpus = 0, .opencl = 1});
  handles.clear();
  EXPECT_THAT(values, ::testing::Each(1));
  EXPECT_FALSE(change.done());
  gate.open();
  change.wait();
}

TEST_F(Leases, AKernelShrunkToNothingFinishesAfterGrowing) {
  const Context context = runtime_.context({.sms = 16});
  gpu_.hold();
  SmSet seen;
  const Task task = context.submit(marked(), [&](const SmSet& sms) { seen = sms; });
  ASSERT_TRUE(eventually([&] { return gpu_.counts().launches == 1; }));
  context.resize({.sms = 0}).wait();
  gpu_.resume();
  EXPECT_FALSE(task.wait_for(kMoment));
  context.resize({.sms = SmSet::range(100, 103)});
  task.wait();
  EXPECT_EQ(seen, SmSet::range(100, 103));
}

TEST_F(Leases, MovedSmsArriveOnlyAfterLibraryKernelsHaveLeft) {
  const Context giver = runtime_.context({.sms = all});
  const Context taker = runtime_.context({});
  Gate gate;
  giver.submit(library(), [&](const SmSet&) { gate.pass(); });
  ASSERT_TRUE(gate.reached());
  const Change change = runtime_.resize({{taker, {.sms = 64}}, {giver, {.sms = 68}}});
  const Task task = taker.submit(marked(), [](const SmSet& sms) { EXPECT_EQ(sms.size(), 64); });
  EXPECT_FALSE(task.wait_for(kMoment));
  EXPECT_FALSE(change.done());
  gate.open();
  change.wait();
  task.wait();
}

TEST_F(Leases, AShrinkTakesEffectUnderATaskThatMixesKernels) {
  const Context context = runtime_.context({.sms = 16});
  Gate gate;
  const Codelet mixed{"mixed", on_cuda([&](CudaTask& t) {
                        as_fake(t.queue()).enqueue_library([](const SmSet&) {});
                        gate.pass();
                        as_fake(t.queue()).enqueue_marked([](const SmSet& sms) { EXPECT_EQ(sms.size(), 16); });
                      })};
  context.submit(mixed);
  ASSERT_TRUE(gate.reached());
  const Change change = context.resize({.sms = 0});
  gate.open();
  EXPECT_TRUE(change.wait_for(kPatience));
  EXPECT_TRUE(context.wait_for(kPatience));
}

TEST_F(Leases, AParkedKernelDoesNotHideTheEndOfTheLibraryKernelBeforeIt) {
  const Context context = runtime_.context({.sms = 16});
  const auto submit_both = [&] {
    const Task first = context.submit(library(), [](const SmSet&) {});
    context.submit({.after = {first}}, marked(), [](const SmSet&) {});
  };
  for (int round = 0; round < 30; ++round) {  // Once they are known to be short, their ends are looked for together.
    submit_both();
    context.wait();
  }
  const std::size_t launches = gpu_.counts().launches;
  context.resize({.sms = 0}).wait();
  gpu_.hold();
  submit_both();
  context.resize({.sms = 16});
  ASSERT_TRUE(eventually([&] { return gpu_.counts().launches == launches + 2; }));
  const Change change = context.resize({.sms = 0});
  gpu_.resume();
  EXPECT_TRUE(change.wait_for(kPatience));
  context.resize({.sms = 16});
}

TEST_F(Leases, ClosingCancelsWhatNothingCanRunAndSaysSo) {
  const Context context = runtime_.context({.name = "late", .sms = 8});
  gpu_.hold();
  const Task launched = context.submit(marked(), [](const SmSet&) { FAIL(); });
  ASSERT_TRUE(eventually([&] { return gpu_.counts().launches == 1; }));
  context.resize({.sms = 0}).wait();
  gpu_.resume();
  const Task parked = context.submit(call(), [] { FAIL(); });
  ::testing::internal::CaptureStderr();
  context.close();
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), AllOf(HasSubstr("'late'"), HasSubstr("cancelled")));
  EXPECT_THROW(launched.wait(), TaskError);
  EXPECT_THROW(parked.wait(), TaskError);
  EXPECT_THROW(context.submit(call(), [] {}), UsageError);
}

TEST_F(Leases, DroppingAContextRunsEachQueuedTaskOnce) {
  std::atomic<int> count = 0;
  {
    const Context context = runtime_.context({.cpus = all});
    for (int i = 0; i < 1000; ++i) context.submit(call(), [&] { ++count; });
  }
  EXPECT_EQ(count, 1000);
  EXPECT_EQ(runtime_.context({.cpus = all}).lease().cpus.size(), 4);
}

TEST_F(Leases, PassToTheHeirsHeir) {
  Context a = runtime_.context({.cpus = 2, .sms = 10});
  Context b = runtime_.context({.cpus = 1});
  const Context c = runtime_.context({.cpus = 1});
  a.set_heir(b);
  b.set_heir(c);
  b = {};
  const Context d = runtime_.context({});
  a = {};
  EXPECT_EQ(c.lease().cpus.size(), 4);
  EXPECT_EQ(sms_seen(c).size(), 10);
  EXPECT_TRUE(d.lease().empty());
}

TEST_F(Leases, AnHeirRunsItsOwnTaskAfterTheOthersHaveRun) {
  std::atomic<int> count = 0;
  int closes = 0;
  const Context heir = runtime_.context({});
  {
    const Context context = runtime_.context({.cpus = 1, .on_close = [&] { ++closes; }});
    context.set_heir(heir);
    heir.submit(call(), [&] { ++count; });
    for (int i = 0; i < 10; ++i) context.submit(call(), [&] { ++count; });
    context.close();
  }
  heir.wait();
  EXPECT_EQ(count, 11);
  EXPECT_EQ(closes, 1);
}

TEST_F(Leases, AQuietContextIsNotStarvedOnASharedCore) {
  const Context busy = runtime_.context({.cpus = CpuSet::of({0}), .shares = true});
  const Context quiet = runtime_.context({.cpus = CpuSet::of({0}), .shares = true});
  EXPECT_THROW(static_cast<void>(runtime_.context({.cpus = CpuSet::of({0})})), ResourceError);
  std::atomic<bool> stop = false;
  Action again = [&] {
    if (!stop) busy.submit(call(), again);
  };
  busy.submit(call(), again);
  EXPECT_TRUE(quiet.submit(call(), [] {}).wait_for(kPatience));
  stop = true;
  busy.wait();
}

TEST_F(Leases, NestedOnesSplitAGpuIntoWorkersOfTheParent) {
  const Context parent = runtime_.context({.cpus = 2, .sms = 40});
  const Context small = parent.context({.cpus = 1, .sms = 8});
  const Context large = parent.context({.sms = 32});
  EXPECT_THROW(static_cast<void>(parent.context({.sms = 1})), ResourceError);
  EXPECT_THROW(parent.resize({.sms = 39}), ResourceError);
  std::vector<int> sizes;
  for (const Worker& worker : parent.workers()) {
    if (worker.kind != DeviceKind::cuda) continue;
    parent.submit({.worker = worker.id}, marked(), [&](const SmSet& sms) { sizes.push_back(sms.size()); }).wait();
  }
  EXPECT_THAT(sizes, ::testing::UnorderedElementsAre(8, 32));
  EXPECT_EQ(cores_seen(parent), parent.lease().cpus);
  EXPECT_EQ(cores_seen(small), small.lease().cpus);
  large.close();
  small.close();
  EXPECT_EQ(sms_seen(parent).size(), 40);
}

TEST_F(Leases, AChildGivesUpItsLastSmsOnlyWhenItsParentsKernelHasEnded) {
  const Context parent = runtime_.context({.sms = 16});
  const Context child = parent.context({.sms = 16});
  gpu_.hold();
  SmSet seen;
  const Task task = parent.submit(marked(), [&](const SmSet& sms) { seen = sms; });
  EXPECT_TRUE(eventually([&] { return gpu_.counts().launches == 1; }));
  const Change change = child.resize({.sms = 0});
  EXPECT_FALSE(change.wait_for(kMoment));
  gpu_.resume();
  EXPECT_TRUE(task.wait_for(kPatience));
  EXPECT_TRUE(change.wait_for(kPatience));
  EXPECT_EQ(seen, parent.lease().sms);
}

TEST_F(Leases, AChildThatOnlyBorrowsTakesNoneOfItsParentsTasks) {
  const Context lender = runtime_.context({.sms = 64, .lends = true});
  const Context parent = runtime_.context({.sms = 16});
  const Context child = parent.context({.borrows = true});
  EXPECT_EQ(parent.workers().size(), 1);
  EXPECT_EQ(sms_seen(child), lender.lease().sms);
  for (int i = 0; i < 20; ++i) EXPECT_EQ(sms_seen(parent), parent.lease().sms);
}

TEST_F(Leases, AWaitCoversOnlyItsOwnContextButAllOfItsDeviceWork) {
  const Context held = runtime_.context({.cpus = 1});
  const Context device = runtime_.context({.sms = 8});
  Gate gate;
  bool ran = false;
  held.submit(call(), [&] { gate.pass(); });
  device.submit(marked(), [&](const SmSet&) { std::this_thread::sleep_for(kMoment), ran = true; });
  device.wait();
  EXPECT_TRUE(ran);
  EXPECT_FALSE(runtime_.wait_for(0s));
  gate.open();
  runtime_.wait();
}

}  // namespace
}  // namespace smlease::testing
