#include "ledgers.hpp"

#include <smlease/common/error.hpp>
#include <smlease/partition/arbitration/lease_client.hpp>

#include <gtest/gtest.h>

namespace smlease::testing {
namespace {

using namespace detail;

/// A lease whose kernels leave when the test says so.
class ScriptedLease final : public SmLease {
 public:
  [[nodiscard]] SmSet sms() const override { return sms_; }
  Epoch resize(const SmSet& sms) override {
    if (refuses) throw DeviceError("refused");
    sms_ = sms;
    return ++epoch_;
  }
  [[nodiscard]] bool vacated(Epoch /*epoch*/) override { return has_left; }
  [[nodiscard]] SmSet library_sms(const SmSet& sms) const override { return sms; }
  [[nodiscard]] LeaseCounters counters() const override { return {}; }

  bool refuses = false;
  bool has_left = true;

 private:
  SmSet sms_;
  Epoch epoch_ = 0;
};

class LeaseClients : public ::testing::Test {
 protected:
  static constexpr HolderId kHolder{1};

  static Ledger first_ledger() {
    Ledger ledger = ledger_of(32);
    ledger.open(kHolder, {});
    ask(ledger, kHolder, 32);
    return ledger;
  }

  LeaseClients() {
    client_->busy(Demand::loan_too);
    first_ = client_->apply({}).version;
  }

  void resize(int sms) {
    Ledger draft = arbiter_.ledger();
    ask(draft, kHolder, sms);
    change_ = arbiter_.adopt(draft, draft.take_changed());
  }

  bool vacates(const DeviceWork& work) {
    client_->apply(work);
    return arbiter_.in_effect(change_);
  }

  LocalArbiter arbiter_{first_ledger()};
  ScriptedLease lease_;
  int wakes_ = 0;
  LeaseClient::Attached client_ = LeaseClient::attach(
      arbiter_,
      {.info = {.holder = kHolder, .scope = Units::range(0, 32)}, .lease = &lease_, .wake = [this] { ++wakes_; }});
  GrantVersion first_{};
  GrantVersion change_{};
};

TEST_F(LeaseClients, TheOwnerAppliesItsOwnGrant) {
  resize(8);
  EXPECT_EQ(wakes_, 1);
  EXPECT_EQ(lease_.sms().size(), 32);
  lease_.has_left = false;
  EXPECT_FALSE(vacates({.any = true}));
  EXPECT_EQ(lease_.sms().size(), 8);
  lease_.has_left = true;
  EXPECT_TRUE(vacates({.any = true}));
  EXPECT_FALSE(client_->needs_applying());
}

TEST_F(LeaseClients, AGrantDoesNotWaitForAnOwnerThatIsAway) {
  resize(16);
  const LeaseClient::Unattended unattended(*client_);
  EXPECT_EQ(lease_.sms().size(), 16);
  resize(8);
  EXPECT_EQ(lease_.sms().size(), 8);
  EXPECT_FALSE(arbiter_.in_effect(change_));
}

TEST_F(LeaseClients, OnlyOpaqueWorkOfAnEarlierGrantHoldsUpAShrink) {
  resize(8);
  EXPECT_FALSE(vacates({.any = true, .opaque_since = first_}));
  EXPECT_TRUE(vacates({.any = true, .opaque_since = client_->published()}));
}

TEST_F(LeaseClients, WorkThatNeedsOwnUnitsKeepsTheLastOnes) {
  resize(0);
  EXPECT_FALSE(vacates({.any = true, .needs_own_units = true}));
  EXPECT_EQ(lease_.sms().size(), 32);
  EXPECT_TRUE(vacates({}));
  EXPECT_EQ(lease_.sms().size(), 0);
}

TEST_F(LeaseClients, AHoldKeepsItsSmsAlsoThroughAGrantThatTheOwnerNeverSaw) {
  resize(8);
  ASSERT_TRUE(vacates({}));
  resize(16);
  const SmHold hold = client_->hold_own_sms(Demand::own_units).value();
  EXPECT_EQ(hold.sms.size(), 16);
  resize(8);
  EXPECT_FALSE(vacates({}));
  client_->release(hold);
  EXPECT_TRUE(vacates({}));
}

TEST_F(LeaseClients, WorkOnAGrantThatTheOwnerNeverSawHoldsUpAShrink) {
  resize(8);
  ASSERT_TRUE(vacates({}));
  resize(16);
  EXPECT_EQ(client_->use_latest_grant().own.size(), 16);
  resize(8);
  EXPECT_FALSE(vacates({.any = true, .opaque_since = first_}));
  EXPECT_TRUE(vacates({}));
}

TEST_F(LeaseClients, ARefusalIsTheOwnersToReportAndVacatesNothing) {
  lease_.refuses = true;
  const LeaseClient::Unattended unattended(*client_);
  resize(8);
  EXPECT_FALSE(vacates({.any = true}));
  EXPECT_THROW(client_->insist(), DeviceError);
  lease_.refuses = false;
  client_->insist();
  EXPECT_TRUE(vacates({.any = true}));
  EXPECT_EQ(lease_.sms().size(), 8);
}

}  // namespace
}  // namespace smlease::testing
