#include "support/tasks.hpp"

#include <smlease/contexts/workers/admission.hpp>

#include <gtest/gtest.h>

namespace smlease::testing {
namespace {

using detail::Admission;

class Admitting : public ::testing::Test {
 protected:
  static constexpr MemoryId kGpu{1};

  void grant(int own, int loan, int lendable) {
    admission_.update({.own = Units::range(0, own),
                       .loan = Units::range(own, own + loan),
                       .kept = Units::range(0, own),
                       .reach = Units::range(0, own + lendable),
                       .tolerance = 150us,
                       .since = std::chrono::steady_clock::now() + 1h});
  }

  /// Makes the codelet known as work of that kind and length.
  void know(LaunchKind kind, double seconds) {
    admission_.learn(codelet_, kind);
    for (const int sms : {16, 32, 48}) {
      for (int i = 0; i < 7; ++i) timings_.observe({codelet_, kGpu, 0}, sms, seconds);
    }
    kind_ = kind;
  }

  /// Queues tasks until one has to wait, and returns their tickets.
  std::vector<Admission::Ticket> fill(std::optional<std::size_t> behind = {}) {
    std::vector<Admission::Ticket> tickets;
    while (const auto ticket = admission_.admit({codelet_}, behind)) {
      admission_.load(ticket->pipeline).count(kind_, ticket->expected, 1);
      tickets.push_back(*ticket);
    }
    return tickets;
  }

  const Hardware hardware_ = fake_hardware({.gpus = 1});
  const std::unique_ptr<SmLease> lease_ = hardware_.gpus[0]->make_lease({});
  detail::Timings timings_{hardware_.machine, ""};
  Admission admission_{lease_.get(), kGpu, timings_, false};
  const detail::CodeletState& codelet_ = *library().state();
  LaunchKind kind_ = LaunchKind::opaque;
};

TEST_F(Admitting, NothingStartsWithoutSms) {
  grant(0, 0, 32);
  EXPECT_TRUE(fill().empty());
}

TEST_F(Admitting, LongTasksSpreadOverTheOrdinaryPipelinesTwoDeep) {
  grant(32, 0, 0);
  know(LaunchKind::opaque, 1e-3);
  EXPECT_EQ(fill().size(), 2 * (Admission::kPipelines - 1));
  EXPECT_EQ(admission_.admit({codelet_, 0, 1}).value().pipeline, Admission::kPipelines - 1);
}

TEST_F(Admitting, ABorrowerKeepsToOnePipeline) {
  grant(16, 32, 32);
  know(LaunchKind::elastic, 1e-3);
  EXPECT_EQ(fill().size(), 2U);
}

TEST_F(Admitting, OpaqueWorkBorrowsOnlyAsMuchAsTheLenderTolerates) {
  grant(16, 32, 32);
  know(LaunchKind::opaque, 40e-6);
  const auto tickets = fill(0);
  ASSERT_EQ(tickets.size(), 3U);
  EXPECT_EQ(tickets.back().library_sms->size(), 48);
}

TEST_F(Admitting, LongerOpaqueWorkKeepsToItsOwnSms) {
  grant(16, 32, 32);
  know(LaunchKind::opaque, 1e-3);
  EXPECT_EQ(fill().at(0).library_sms->size(), 16);
}

TEST_F(Admitting, WithoutOwnSmsUnmeasuredOpaqueWorkGoesOneAtATime) {
  grant(0, 32, 32);
  EXPECT_EQ(fill().size(), 1U);
}

TEST_F(Admitting, GatedWorkOfAnyLengthStartsAsSoonAsThereIsALoan) {
  Admission gated(lease_.get(), kGpu, timings_, true);
  know(LaunchKind::gated, 1);
  gated.learn(codelet_, LaunchKind::gated);
  for (const int loan : {4, 32}) {
    grant(0, loan, 32);
    gated.update(admission_.grant());
    EXPECT_EQ(gated.admit({codelet_}).has_value(), loan == 32);
  }
}

TEST_F(Admitting, OpaqueWorkNeverQueuesBehindAnElasticKernel) {
  grant(32, 0, 0);
  admission_.load(0).count(LaunchKind::elastic, 1e-6, 1);
  know(LaunchKind::opaque, 1e-6);
  EXPECT_TRUE(fill(0).empty());
  EXPECT_EQ(fill().at(0).pipeline, 1U);
}

}  // namespace
}  // namespace smlease::testing
