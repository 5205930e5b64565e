#include "ledgers.hpp"

#include <smlease/common/error.hpp>

#include <gtest/gtest.h>

#include <random>

namespace smlease::testing {
namespace {

class Ledgers : public ::testing::Test {
 protected:
  HolderId open(const Terms& terms = {}) {
    ledger_.open(HolderId{++opened_}, terms);
    return HolderId{opened_};
  }

  Ledger ledger_ = ledger_of(132);
  unsigned opened_ = 0;
};

TEST_F(Ledgers, CountsGetWholeGroupsAndKeepThemWhenTheyChange) {
  const std::array holders{open(), open(), open()};
  EXPECT_EQ(ask(ledger_, holders[0], 6), Units::range(0, 6));
  EXPECT_EQ(ask(ledger_, holders[1], 16), Units::range(8, 24));
  EXPECT_EQ(ask(ledger_, holders[2], 12), Units::range(120, 132));
  EXPECT_EQ(ask(ledger_, holders[2], 28), Units::range(104, 132));
  EXPECT_EQ(ask(ledger_, holders[2], 20), Units::range(112, 132));
  EXPECT_EQ(ask(ledger_, holders[1], 8), Units::range(8, 16));
  EXPECT_EQ(ask(ledger_, holders[0], all).size(), 104);
}

TEST_F(Ledgers, ACountIsMetExactlyOrRefusedAndKeepsWhatItCan) {
  const std::array holders{open(), open(), open(), open()};
  std::mt19937 random(1);
  for (int step = 0; step < 2000; ++step) {
    const HolderId chosen = holders[random() % holders.size()];
    const Units before = ledger_.owned(chosen);
    const Units others = ledger_.leased() - before;
    const int count = static_cast<int>(random() % 132);
    if (count > 132 - others.size()) {
      EXPECT_THROW(ask(ledger_, chosen, count), ResourceError);
      continue;
    }
    const Units after = ask(ledger_, chosen, count);
    ASSERT_EQ(after.size(), count);
    ASSERT_TRUE((after & others).empty());
    ASSERT_TRUE(after.contains(before) || before.contains(after));
  }
}

TEST_F(Ledgers, WhatOtherProcessesHoldIsChosenLast) {
  ledger_.avoid(Units::range(0, 100));
  const HolderId first = open();
  EXPECT_EQ(ask(ledger_, first, all), Units::range(100, 132));
  EXPECT_TRUE(Units::range(100, 132).contains(ask(ledger_, first, 16)));
  EXPECT_TRUE(ask(ledger_, first, 40).contains(Units::range(100, 132)));
  EXPECT_EQ(ask(ledger_, open(), all).size(), 92);
}

TEST_F(Ledgers, ABorrowerWhoseLenderHasGoneMayUseWhatNobodyHolds) {
  const HolderId lender = open({.lends = true});
  const HolderId borrower = open({.borrows = true});
  const HolderId owner = open({.borrows = true});
  EXPECT_EQ(ledger_.lendable(borrower), Units());
  ask(ledger_, lender, Units::range(0, 32));
  ask(ledger_, owner, Units::range(32, 64));
  EXPECT_EQ(ledger_.lendable(borrower), Units::range(0, 32));
  ledger_.close(lender);
  EXPECT_EQ(ledger_.lendable(borrower), Units::range(0, 132) - Units::range(32, 64));
  EXPECT_EQ(ledger_.lendable(owner), Units());
}

}  // namespace
}  // namespace smlease::testing
