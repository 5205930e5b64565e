// Each test scripts the order of events, so that what would be a race between threads is a repeatable case.
#include "ledgers.hpp"

#include <smlease/partition/arbitration/arbiter.hpp>

#include <gmock/gmock.h>

#include <random>
#include <vector>

namespace smlease::testing {
namespace {

using namespace detail;
using ::testing::ElementsAre;

class Arbitration : public ::testing::Test {
 protected:
  struct Tenant {
    HolderId holder;
    ClientId client;
  };

  explicit Arbitration(const LendingPolicy& policy = lending_by_priority()) : arbiter_(ledger_of(32), policy) {}

  Tenant open(const Units& units, const Terms& terms = {}) {
    const HolderId holder{++opened_};
    Ledger draft = arbiter_.ledger();
    draft.open(holder, terms);
    ask(draft, holder, units);
    arbiter_.adopt(draft, draft.take_changed());
    return {holder, arbiter_.attach({.holder = holder, .scope = Units::range(0, 32)})};
  }

  GrantVersion resize(const std::vector<Ledger::Ask>& asks) {
    Ledger draft = arbiter_.ledger();
    draft.assign(asks);
    return arbiter_.adopt(draft, draft.take_changed());
  }

  void busy(const Tenant& tenant) { arbiter_.busy(tenant.client, Demand::loan_too); }
  void idle(const Tenant& tenant) { arbiter_.idle(tenant.client, Demand::loan_too); }
  void vacate(const Tenant& tenant) { arbiter_.vacated(tenant.client, grant(tenant).version); }
  const Grant& grant(const Tenant& tenant) const { return arbiter_.grant(tenant.client); }

  std::vector<ClientId> changes() {
    std::vector<ClientId> changed;
    arbiter_.take_changes([&](ClientId client, bool /*is_busy*/) { changed.push_back(client); });
    return changed;
  }

  const Units low_ = Units::range(0, 16);
  const Units high_ = Units::range(16, 32);
  const Units none_;
  Arbiter arbiter_;
  unsigned opened_ = 0;
};

TEST_F(Arbitration, WhatAnIdleClientGivesUpMovesAtOnce) {
  const Tenant giver = open(low_);
  const Tenant taker = open(none_);
  EXPECT_TRUE(arbiter_.in_effect(resize({{giver.holder, 0}, {taker.holder, low_}})));
  EXPECT_EQ(grant(taker).own, low_);
}

TEST_F(Arbitration, WhatABusyClientGivesUpMovesWhenItHasBeenVacated) {
  const Tenant giver = open(low_);
  const Tenant taker = open(high_);
  busy(giver);
  const GrantVersion before = grant(giver).version;
  const GrantVersion change = resize({{giver.holder, 0}, {taker.holder, all}});
  EXPECT_THAT(changes(), ElementsAre(giver.client, taker.client));
  EXPECT_EQ(grant(giver).own, none_);
  EXPECT_EQ(grant(taker).kept, low_ | high_);

  arbiter_.vacated(giver.client, before);
  EXPECT_FALSE(arbiter_.in_effect(change));
  EXPECT_EQ(grant(taker).own, high_);
  vacate(giver);
  EXPECT_TRUE(arbiter_.in_effect(change));
  EXPECT_EQ(grant(taker).own, low_ | high_);
}

TEST_F(Arbitration, BecomingIdleVacatesButOnlyWhenTheLastUserDoes) {
  const Tenant giver = open(low_);
  busy(giver);
  arbiter_.busy(giver.client, Demand::own_units);
  const GrantVersion change = resize({{giver.holder, 0}});
  idle(giver);
  EXPECT_FALSE(arbiter_.in_effect(change));
  arbiter_.idle(giver.client, Demand::own_units);
  EXPECT_TRUE(arbiter_.in_effect(change));
}

TEST_F(Arbitration, ALenderNeverWaitsForItsBorrowerAndTheDelayIsRecorded) {
  const Tenant lender = open(low_, {.lends = true});
  const Tenant borrower = open(none_, {.borrows = true});
  EXPECT_EQ(grant(borrower).loan, none_);
  busy(borrower);
  EXPECT_EQ(grant(borrower).loan, low_);

  changes();
  busy(lender);
  EXPECT_THAT(changes(), ElementsAre(borrower.client));
  EXPECT_EQ(grant(lender).own, low_);
  EXPECT_EQ(grant(borrower).loan, none_);
  EXPECT_TRUE(arbiter_.reclaims(borrower.client).empty());
  vacate(borrower);
  EXPECT_EQ(arbiter_.reclaims(borrower.client).size(), 1U);
}

TEST_F(Arbitration, AnIdleClientLearnsOfAStricterLender) {
  using namespace std::chrono_literals;
  open(low_, {.lends = true, .tolerance = 2ms});
  const Tenant bystander = open(none_);
  changes();
  open(high_, {.lends = true, .tolerance = 1ms});
  EXPECT_EQ(grant(bystander).tolerance, 1ms);
}

TEST_F(Arbitration, ReclaimsDuringOneLongTaskDoNotPileUp) {
  const Tenant lender = open(low_, {.lends = true});
  const Tenant borrower = open(high_, {.borrows = true});
  busy(borrower);
  for (int request = 0; request < 1000; ++request) busy(lender), idle(lender);
  vacate(borrower);
  EXPECT_EQ(arbiter_.reclaims(borrower.client).size(), kMostOpenRevocations);
}

TEST_F(Arbitration, AResizeWaitsForALoanThatIsStillOnItsWayBack) {
  const Tenant lender = open(low_, {.lends = true});
  const Tenant borrower = open(none_, {.borrows = true});
  const Tenant taker = open(none_);
  busy(borrower);
  busy(lender);
  const GrantVersion change = resize({{lender.holder, 0}, {taker.holder, low_}});
  vacate(lender);
  EXPECT_EQ(grant(taker).own, none_);
  vacate(borrower);
  EXPECT_TRUE(arbiter_.in_effect(change));
  EXPECT_EQ(grant(taker).own, low_);
}

TEST_F(Arbitration, WorkThatCannotUseALoanGetsNone) {
  open(low_, {.lends = true});
  const Tenant borrower = open(high_, {.borrows = true});
  arbiter_.busy(borrower.client, Demand::own_units);
  EXPECT_EQ(grant(borrower).usable(), high_);
}

TEST_F(Arbitration, TheHighestPriorityGetsTheLoanAndEqualsSplitIt) {
  open(low_, {.lends = true});
  const Tenant first = open(none_, {.borrows = true});
  const Tenant second = open(none_, {.borrows = true});
  const Tenant preferred = open(none_, {.borrows = true, .borrow_priority = 1});
  busy(first);
  busy(second);
  EXPECT_EQ(grant(first).loan, Units::range(0, 8));
  EXPECT_EQ(grant(second).loan, Units::range(8, 16));
  busy(preferred);
  EXPECT_EQ(grant(first).loan | grant(second).loan, none_);
  EXPECT_EQ(grant(preferred).loan, low_);
  arbiter_.detach(preferred.client);
  EXPECT_EQ(grant(first).loan | grant(second).loan, low_);
}

TEST_F(Arbitration, BorrowersThatNeedAWholeGroupTakeTurnsRatherThanSplitTheOnlyOne) {
  const Units group = Units::range(8, 16);
  open(Units::range(4, 18), {.lends = true});
  const Tenant first = open(none_, {.borrows = true});
  const Tenant second = open(none_, {.borrows = true});
  for (const Tenant& borrower : {first, second}) {
    busy(borrower);
    arbiter_.need_groups(borrower.client, {Units::range(0, 8), group, Units::range(16, 24)});
  }
  EXPECT_EQ(grant(first).loan, group);
  idle(first);
  EXPECT_TRUE(grant(second).loan.contains(group));
}

TEST_F(Arbitration, UnderRandomEventsBusyClientsNeverHaveTheSameUnit) {
  std::vector<Tenant> tenants;
  tenants.reserve(5);
  for (int i = 0; i < 5; ++i) {
    tenants.push_back(open(none_, {.lends = i < 3, .borrows = i > 1, .borrow_priority = i == 4 ? 1 : 0}));
  }
  std::array<bool, 5> is_busy{};
  std::mt19937 random(1);
  int loans = 0;
  for (int step = 0; step < 5000; ++step) {
    const std::size_t chosen = random() % 5;
    const Tenant& tenant = tenants[chosen];
    const int most = 32 - (arbiter_.ledger().leased() - arbiter_.ledger().owned(tenant.holder)).size();
    const auto event = random() % 3;
    if (event == 0) (is_busy[chosen] = !is_busy[chosen]) ? busy(tenant) : idle(tenant);
    if (event == 1) resize({{tenant.holder, static_cast<int>(random() % (most + 1))}});
    if (event == 2) vacate(tenant);
    changes();

    Units in_use;
    for (std::size_t i = 0; i < 5; ++i) {
      const Units units = is_busy[i] || i >= 3 ? grant(tenants[i]).usable() : none_;
      ASSERT_EQ(in_use & units, none_) << "step " << step;
      in_use = in_use | units;
      ASSERT_EQ(grant(tenants[i]).kept, arbiter_.ledger().kept(tenants[i].holder)) << "step " << step;
      ASSERT_EQ(grant(tenants[i]).reach - grant(tenants[i]).kept, arbiter_.ledger().lendable(tenants[i].holder));
      ASSERT_TRUE(is_busy[i] || grant(tenants[i]).loan.empty()) << "step " << step;
      loans += grant(tenants[i]).loan.empty() ? 0 : 1;
    }
  }
  EXPECT_GT(loans, 500);
}

/// Lends everything to everyone, always.
class Overlapping final : public LendingPolicy {
  void lend(std::span<Party> parties) const override {
    for (Party& party : parties) party.loan = Units::range(0, 32);
  }
};
const Overlapping kOverlapping;

class OwnLendingPolicy : public Arbitration {
 protected:
  OwnLendingPolicy() : Arbitration(kOverlapping) {}
};

TEST_F(OwnLendingPolicy, DecidesTheLoansWithinWhatLendersOffer) {
  const Tenant lender = open(low_, {.lends = true});
  open(high_);
  const Tenant borrower = open(none_, {.borrows = true});
  busy(lender);
  busy(borrower);
  EXPECT_EQ(grant(borrower).loan, low_);
  EXPECT_EQ(grant(lender).loan, none_);
}

}  // namespace
}  // namespace smlease::testing
