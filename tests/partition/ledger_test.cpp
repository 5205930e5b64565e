#include "ledgers.hpp"

#include <smlease/common/error.hpp>

#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <vector>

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

TEST_F(Ledgers, ARefusalSaysWhatIsAvailable) {
  using ::testing::ThrowsMessage;
  ask(ledger_, open(), Units::range(0, 120));
  EXPECT_THAT([&] { ask(ledger_, open(), 16); },
              ThrowsMessage<ResourceError>("cannot lease 16 SMs, with 12 of 132 available (SMs 120-131)"));
  ask(ledger_, open(), all);
  EXPECT_THAT([&] { ask(ledger_, open(), Units::range(0, 8)); },
              ThrowsMessage<ResourceError>("cannot lease SMs 0-7, with 0 of 132 available"));
  EXPECT_THAT([&] { ask(ledger_, open(), 1); },
              ThrowsMessage<ResourceError>("cannot lease any SMs, with 0 of 132 available"));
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

TEST_F(Ledgers, UnitsAreFreeOnlyWhenTheLastThatSharesThemHasGone) {
  std::vector<HolderId> sharers;
  for (int i = 0; i < 21; ++i) ask(ledger_, sharers.emplace_back(open({.shares = true})), Units::range(i, 30));
  const HolderId other = open();
  for (int i = 0; i < 21; ++i) {
    EXPECT_EQ(ledger_.attainable(other), Units::range(0, 132) - Units::range(i, 30));
    ledger_.close(sharers[i]);
  }
  EXPECT_EQ(ledger_.leased(), Units());
}

TEST_F(Ledgers, NamesEveryHolderThatAChangeAffectsAndACopyFollowsByThose) {
  const auto view = [](const Ledger& ledger, HolderId holder) {
    return std::array{ledger.owned(holder), ledger.kept(holder), ledger.lendable(holder)};
  };
  std::mt19937 random(1);
  const auto flip = [&] { return random() % 2 == 0; };
  const HolderId parent = open({.lends = true});
  std::vector holders{parent};
  Ledger copy = ledger_;
  for (int step = 0; step < 500; ++step) {
    std::vector known = holders;
    const std::size_t chosen = random() % holders.size();
    if (step % 3 == 0 && holders.size() < 8) {
      holders.push_back(open({flip() ? std::optional(parent) : std::nullopt, flip(), flip(), flip()}));
    } else if (step % 7 == 0 && chosen > 0) {
      ledger_.close(holders[chosen], parent);
      std::erase(holders, known[chosen]);
      known = holders;
    } else if (const int count = static_cast<int>(random() % 40); count <= ledger_.attainable(holders[chosen]).size()) {
      ask(ledger_, holders[chosen],
          std::max(count, (ledger_.owned(holders[chosen]) - ledger_.kept(holders[chosen])).size()));
    }
    const std::vector changed = ledger_.take_changed();
    for (const HolderId holder : known) {
      ASSERT_TRUE(view(copy, holder) == view(ledger_, holder) || std::ranges::count(changed, holder) > 0) << step;
    }
    copy.copy_changes(ledger_, changed);
    for (const HolderId holder : holders) {
      ASSERT_EQ(view(copy, holder), view(ledger_, holder)) << step;
      ASSERT_EQ(copy.attainable(holder), ledger_.attainable(holder)) << step;
    }
  }
}

}  // namespace
}  // namespace smlease::testing
