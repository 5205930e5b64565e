#include "random_leases.hpp"
#include "support/tasks.hpp"

#include <smlease/partition/ledger.hpp>

#include <gmock/gmock.h>

#include <array>
#include <mutex>
#include <random>
#include <vector>

namespace smlease::testing {
namespace {

Ledger ledger_of(int sms) {
  const Hardware hardware = fake_hardware({.gpus = 1, .sms = sms});
  const auto& groups = hardware.machine.gpus[0].groups;
  return {"SMs", {groups.begin(), groups.end()}};
}

Units ask(Ledger& ledger, HolderId holder, Amount<Units> amount) {
  ledger.assign(std::array{Ledger::Ask{holder, std::move(amount)}});
  return ledger.owned(holder);
}

TEST(Ledger, CountsGetWholeGroupsAndKeepThemWhenTheyChange) {
  Ledger ledger = ledger_of(132);
  const std::array holders{HolderId{1}, HolderId{2}, HolderId{3}};
  for (const HolderId holder : holders) ledger.open(holder, {});
  EXPECT_EQ(ask(ledger, holders[0], 6), Units::range(0, 6));
  EXPECT_EQ(ask(ledger, holders[1], 16), Units::range(8, 24));
  EXPECT_EQ(ask(ledger, holders[2], 12), Units::range(120, 132));
  EXPECT_EQ(ask(ledger, holders[2], 28), Units::range(104, 132));
  EXPECT_EQ(ask(ledger, holders[2], 20), Units::range(112, 132));
  EXPECT_EQ(ask(ledger, holders[1], 8), Units::range(8, 16));
  EXPECT_EQ(ask(ledger, holders[0], all).size(), 104);
}

TEST(Ledger, LeasesAndLoansNeverOverlap) {
  std::mt19937 random(1);
  for (const int sms : {8, 20, 132, 188}) {
    Ledger ledger = ledger_of(sms);
    for (unsigned i = 0; i < 5; ++i) {
      ledger.open(HolderId{i}, {.lends = i < 3, .borrows = i > 1, .borrow_priority = i == 4 ? 1 : 0});
    }
    std::array<bool, 5> busy{};
    for (int step = 0; step < 1000; ++step) {
      const unsigned chosen = random() % 5;
      ledger.set_busy(HolderId{chosen}, busy[chosen] = random() % 2 == 0);
      int free = sms;
      for (unsigned i = 0; i < 5; ++i) free -= i == chosen ? 0 : ledger.owned(HolderId{i}).size();
      const int count = static_cast<int>(random() % sms);
      if (count > free) {
        EXPECT_THROW(ask(ledger, HolderId{chosen}, count), ResourceError);
      } else {
        const Units before = ledger.owned(HolderId{chosen});
        const Units after = ask(ledger, HolderId{chosen}, count);
        ASSERT_EQ(after.size(), count);
        ASSERT_TRUE(after.contains(before) || before.contains(after));
      }
      Units in_use;
      for (unsigned i = 0; i < 5; ++i) {
        const Units units = i < 3 && !busy[i] ? Units() : ledger.owned(HolderId{i}) | ledger.loan(HolderId{i});
        ASSERT_TRUE((in_use & units).empty());
        in_use = in_use | units;
      }
    }
  }
}

// Contexts 0 and 1 lend, 2 borrows, and 3 keeps to itself.
TEST(Elastic, RandomResizesLoseNothingAndLeaveNoWorkOnSmsGivenUp) {
  for (const unsigned seed : {1, 2}) {
    const Runtime runtime = fake_runtime({.gpus = 1, .seed = seed});
    std::vector<Context> contexts;
    contexts.reserve(4);
    for (int i = 0; i < 4; ++i) contexts.push_back(runtime.context({.sms = 33, .lends = i < 2, .borrows = i == 2}));
    std::mutex mutex;
    std::array<SmSet, 4> forbidden;
    const Codelet update{"update", on_cuda([&](CudaTask& t, int context, unsigned number, VariableView<unsigned> x) {
                           const auto kernel = [&, context, number, x](const SmSet& sms) {
                             const std::scoped_lock lock(mutex);
                             EXPECT_EQ((sms & forbidden[context]).to_string(), "none");
                             *x = 3 * *x + number;
                           };
                           FakeQueue& queue = as_fake(t.queue());
                           const bool library = number % 5 == 0 && !t.library_sms().empty();
                           library ? queue.enqueue_library(kernel) : queue.enqueue_marked(kernel);
                         })};
    const auto resize = [&](const std::array<SmSet, 4>& leases) {
      std::array<SmSet, 4> reach = leases;
      reach[2] = leases[0] | leases[1] | leases[2];
      std::vector<Resize> changes;
      std::unique_lock lock(mutex);
      for (int i = 0; i < 4; ++i) {
        forbidden[i] = forbidden[i] - reach[i];
        changes.push_back({contexts[i], {.sms = leases[i]}});
      }
      lock.unlock();
      ASSERT_TRUE(runtime.resize(changes).wait_for(kPatience));
      lock.lock();
      for (int i = 0; i < 4; ++i) forbidden[i] = SmSet::range(0, 132) - reach[i];
    };

    std::mt19937 random(seed);
    std::array<unsigned, 3> values{};
    std::array<unsigned, 3> expected{};
    {
      const std::array handles{runtime.variable(values[0]), runtime.variable(values[1]), runtime.variable(values[2])};
      for (unsigned number = 0; number < 1500; ++number) {
        const unsigned chain = random() % 3;
        const int context = static_cast<int>((number / 7 + chain) % 4);
        contexts[context].submit(update, context, number, read_write(handles[chain]));
        expected[chain] = 3 * expected[chain] + number;
        if (number % 3 == 0) resize(random_leases(random, 132));
      }
      resize({SmSet::range(0, 32), SmSet::range(32, 64), SmSet::range(64, 96), SmSet::range(96, 132)});
      runtime.wait();
    }
    EXPECT_EQ(values, expected);
  }
}

}  // namespace
}  // namespace smlease::testing
