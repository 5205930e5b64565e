#include "drivers/contract.hpp"
#include "support/fake_device.hpp"

#include <smlease/common/error.hpp>

namespace smlease::testing {
namespace {

INSTANTIATE_TEST_SUITE_P(Fake, DriverContract,
                         ::testing::Values(Driver{"fake", [] { return fake_hardware({.gpus = 1}).gpus.front(); }}));

class FakeGpu : public ::testing::Test {
 protected:
  bool done_after_many_polls() {
    for (int i = 0; i < 100; ++i) (void)queue_.reached();
    return queue_.reached() == queue_.mark();
  }

  FakeDevice device_;
  std::unique_ptr<SmLease> lease_ = device_.make_lease({});
  std::unique_ptr<Queue> owner_ = device_.make_queue({.lease = lease_.get()});
  FakeQueue& queue_ = as_fake(*owner_);
};

TEST_F(FakeGpu, MarkedWorkWaitsForSmsAndForAHeldDevice) {
  SmSet seen;
  queue_.enqueue_marked([&](const SmSet& sms) { seen = sms; });
  EXPECT_FALSE(done_after_many_polls());
  device_.hold();
  lease_->resize(SmSet::range(3, 9));
  EXPECT_FALSE(done_after_many_polls());
  device_.resume();
  EXPECT_TRUE(done_after_many_polls());
  EXPECT_EQ(seen, SmSet::range(3, 9));
}

TEST_F(FakeGpu, SmsAreNotVacatedUnderARunningKernel) {
  lease_->resize(SmSet::range(0, 8));
  Epoch shrink = 0;
  queue_.enqueue_marked([&](const SmSet& /*sms*/) {
    shrink = lease_->resize(SmSet::range(0, 4));
    for (int i = 0; i < 100; ++i) EXPECT_FALSE(lease_->vacated(shrink));
  });
  finish(queue_);
  EXPECT_TRUE(lease_->vacated(shrink));
}

TEST_F(FakeGpu, LibraryWorkNeedsAWholeGroup) {
  queue_.begin_task(lease_->library_sms(SmSet::range(1, 9)));
  EXPECT_THROW(queue_.enqueue_library([](const SmSet& /*sms*/) {}), ResourceError);
  queue_.begin_task(lease_->library_sms(SmSet::range(1, 17)));
  queue_.enqueue_library([](const SmSet& sms) { EXPECT_EQ(sms, SmSet::range(8, 16)); });
  EXPECT_EQ(queue_.launch_kind(), LaunchKind::opaque);
  EXPECT_TRUE(done_after_many_polls());
}

TEST_F(FakeGpu, AnInjectedFailureHitsOneLaunchButAFaultLasts) {
  device_.fail(Operation::launch, 2);
  queue_.enqueue([] {});
  EXPECT_THROW(queue_.enqueue([] {}), DeviceError);
  queue_.enqueue([] {});
  device_.fault_at(Operation::poll);
  EXPECT_THROW((void)queue_.reached(), DeviceError);
  EXPECT_THROW((void)device_.allocate(1), DeviceError);
}

}  // namespace
}  // namespace smlease::testing
