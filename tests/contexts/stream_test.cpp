#include "support/tasks.hpp"

#include <gmock/gmock.h>

#include <atomic>
#include <optional>
#include <vector>

namespace smlease::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Streams : public ::testing::Test {
 protected:
  static void launch(const HeldStream& stream, const OnSms& work = [](const SmSet&) {}) {
    stream.with_queue([&](Queue& queue) { as_fake(queue).enqueue_library(work); });
  }

  Hardware hardware_ = fake_hardware({.gpus = 1});
  FakeDevice& gpu_ = as_fake(*hardware_.gpus[0]);
  Runtime runtime_ = Runtime::on(hardware_);
};

TEST_F(Streams, RunOnTheWholeGroupsOfTheLeaseAndKeepTheirContextOpen) {
  std::optional<HeldStream> stream = runtime_.context({.sms = SmSet::range(4, 30)}).stream();
  SmSet seen;
  launch(*stream, [&](const SmSet& sms) { seen = sms; });
  stream->wait();
  EXPECT_EQ(seen, SmSet::range(8, 24));
  EXPECT_EQ(stream->sms(), seen);
  EXPECT_THROW(static_cast<void>(runtime_.context({.sms = 132})), ResourceError);
  stream.reset();
  EXPECT_NO_THROW(static_cast<void>(runtime_.context({.sms = 132})));
}

TEST_F(Streams, TakeLoansBackUntilTheirWorkHasFinished) {
  const Context lender = runtime_.context({.sms = 120, .lends = true});
  const Context borrower = runtime_.context({.sms = 12, .borrows = true});
  const auto on_loan = [&] { return borrower.lease().loan.size(); };
  gpu_.hold();
  borrower.submit(marked(), [](const SmSet&) {});
  ASSERT_TRUE(eventually([&] { return on_loan() == 120; }));

  HeldStream empty = lender.stream();
  EXPECT_EQ(on_loan(), 0);
  empty.end();
  ASSERT_TRUE(eventually([&] { return on_loan() == 120; }));

  std::this_thread::sleep_for(kMoment);  // The lender's worker goes to sleep.
  launch(lender.stream());
  std::this_thread::sleep_for(kMoment);
  EXPECT_EQ(on_loan(), 0);
  Gate gate;
  borrower.submit(marked(), [&](const SmSet&) { gate.pass(); });
  gpu_.resume();
  EXPECT_TRUE(eventually([&] { return on_loan() == 120; }));
  gate.open();
  borrower.wait();
}

TEST_F(Streams, LendOnlyAfterTheLingerWhichDoesNotHoldUpAResize) {
  const Context lender = runtime_.context({.sms = 120, .lends = true, .linger = 1h});
  const Context borrower = runtime_.context({.sms = 12, .borrows = true});
  gpu_.hold();
  borrower.submit(marked(), [](const SmSet&) {});
  ASSERT_TRUE(eventually([&] { return !borrower.lease().loan.empty(); }));
  lender.stream().end();
  std::this_thread::sleep_for(kMoment);
  EXPECT_TRUE(borrower.lease().loan.empty());
  gpu_.resume();
  EXPECT_TRUE(lender.resize({.sms = 8}).wait_for(kPatience));
}

TEST_F(Streams, KeepTheirSmsThroughAResizeWhichTheNextOneFollows) {
  const Context a = runtime_.context({.sms = 132});
  const Context b = runtime_.context({});
  gpu_.hold();
  HeldStream before = a.stream();
  launch(before);
  const Change change = runtime_.resize({{a, {.sms = 16}}, {b, {.sms = 116}}});
  EXPECT_EQ(a.stream().sms().size(), 16);
  before.end();
  EXPECT_FALSE(b.try_stream(kMoment));
  EXPECT_FALSE(change.done());
  EXPECT_FALSE(before.wait_for(0s));
  gpu_.resume();
  EXPECT_EQ(b.stream().sms().size(), 116);
  EXPECT_TRUE(change.wait_for(kPatience));
  EXPECT_TRUE(before.wait_for(0s));
}

TEST_F(Streams, OfOneThreadRunInOrderAndBeforeTheContextHasClosed) {
  const Context context = runtime_.context({.sms = 8});
  std::vector<int> order;
  gpu_.hold();
  for (int i = 0; i < 4; ++i) launch(context.stream(), [&order, i](const SmSet&) { order.push_back(i); });
  gpu_.resume();
  context.close();
  EXPECT_THAT(order, ElementsAre(0, 1, 2, 3));
}

TEST_F(Streams, CanBeAwaitedInsideTheNextOne) {
  const Context context = runtime_.context({.sms = 8});
  gpu_.hold();
  HeldStream first = context.stream();
  launch(first);
  first.end();
  const HeldStream second = context.stream();
  gpu_.resume();
  EXPECT_TRUE(first.wait_for(kPatience));
}

TEST_F(Streams, RefuseMisuse) {
  const Context cores = runtime_.context({.name = "cores", .cpus = 1});
  EXPECT_THAT(message_of<ResourceError>([&] { static_cast<void>(cores.stream()); }), HasSubstr("'cores' has no SMs"));
  const Context context = runtime_.context({.sms = 8});
  HeldStream stream = context.stream();
  EXPECT_THAT(message_of<UsageError>([&] { context.close(); }), HasSubstr("inside a stream block"));
  stream.end();
  EXPECT_THROW(launch(stream), UsageError);
  context.close();
  EXPECT_THROW(static_cast<void>(context.stream()), UsageError);
}

TEST_F(Streams, ReportAFaultAndStillGiveUpTheirSms) {
  const Context context = runtime_.context({.sms = 8});
  gpu_.hold();
  HeldStream stream = context.stream();
  launch(stream);
  stream.end();
  gpu_.fault();
  EXPECT_THROW(stream.wait(), DeviceError);
  EXPECT_TRUE(context.resize({.sms = 0}).wait_for(kPatience));
}

}  // namespace
}  // namespace smlease::testing
