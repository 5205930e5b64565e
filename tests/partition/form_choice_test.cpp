#include <smlease/partition/form_choice.hpp>

#include <gtest/gtest.h>

namespace smlease::detail {
namespace {

/// A kernel with both forms on whole groups, after `change`.
std::optional<KernelForm> form_if(void (*change)(FormFacts&)) {
  FormFacts facts{.blocks = 10'000, .worker_places = 500, .direct_places = 1000};
  change(facts);
  return choose_form(facts);
}

TEST(FormChoice, IsDirectOnWholeGroupsUntilAResizeMeetsALaunch) {
  EXPECT_EQ(form_if([](FormFacts&) {}), KernelForm::direct);
  EXPECT_EQ(form_if([](FormFacts& f) { f.workers_have_more_sms = true; }), KernelForm::workers);
  EXPECT_EQ(form_if([](FormFacts& f) { f.resized_under_launches = f.resized_in_part = true; }), KernelForm::workers);
}

TEST(FormChoice, IsDirectOnALeaseThatComesAndGoesWholeUnlessSkippingTheGridWouldBeSlow) {
  EXPECT_EQ(form_if([](FormFacts& f) { f.resized_under_launches = true; }), KernelForm::direct);
  EXPECT_EQ(form_if([](FormFacts& f) { f.resized_under_launches = true, f.blocks = 400'000; }), KernelForm::workers);
}

TEST(FormChoice, GivesWorkersTheLargeGridsOfShortBlocksAndAllHugeOnes) {
  EXPECT_EQ(form_if([](FormFacts& f) { f.blocks = 100'000, f.running = KernelForm::workers; }), KernelForm::direct);
  EXPECT_EQ(form_if([](FormFacts& f) { f.blocks = 100'000, f.has_short_blocks = true; }), KernelForm::workers);
  EXPECT_EQ(form_if([](FormFacts& f) { f.blocks = 1 << 20; }), KernelForm::workers);
}

TEST(FormChoice, IsDirectForShortBlocksThatNeedNoGateOrHaveBarriers) {
  EXPECT_EQ(form_if([](FormFacts& f) { f.blocks = 100'000, f.has_short_blocks = f.is_brief = true; }),
            KernelForm::direct);
  EXPECT_EQ(form_if([](FormFacts& f) { f.blocks = 100'000, f.has_short_blocks = f.in_step = true; }),
            KernelForm::direct);
}

TEST(FormChoice, ChangesForNoSmallLaunch) {
  EXPECT_EQ(form_if([](FormFacts& f) { f.running = KernelForm::workers; }), KernelForm::workers);
  EXPECT_EQ(form_if([](FormFacts& f) { f.blocks = 1, f.polled = true; }), KernelForm::workers);
  EXPECT_EQ(form_if([](FormFacts& f) { f.blocks = 1, f.polled = true, f.running = KernelForm::direct; }),
            KernelForm::direct);
}

TEST(FormChoice, IsDirectForASmallLaunchThatNeedsNoGate) {
  EXPECT_EQ(form_if([](FormFacts& f) { f.blocks = 1, f.polled = f.is_brief = true; }), KernelForm::direct);
}

TEST(FormChoice, IsDirectForASeriesOfSmallLaunches) {
  EXPECT_EQ(form_if([](FormFacts& f) { f.blocks = 1, f.polled = f.in_small_series = true; }), KernelForm::direct);
  EXPECT_EQ(form_if([](FormFacts& f) { f.blocks = 1, f.resized_in_part = f.in_small_series = true; }),
            KernelForm::workers);
}

TEST(FormChoice, GivesBlocksThatWaitAFormThatHoldsThemAllAndPrefersTheDirectOne) {
  EXPECT_EQ(form_if([](FormFacts& f) { f.blocks_wait = f.resized_under_launches = true, f.blocks = 1; }),
            KernelForm::direct);
  EXPECT_EQ(form_if([](FormFacts& f) { f.blocks_wait = true, f.worker_places = f.blocks; }), KernelForm::workers);
}

TEST(FormChoice, TakesWhatCanRunOverWhatIsPreferredAndElseWaits) {
  EXPECT_EQ(form_if([](FormFacts& f) { f.preferred = KernelForm::workers, f.worker_places = 0; }), KernelForm::direct);
  EXPECT_EQ(form_if([](FormFacts& f) { f.preferred = KernelForm::direct, f.direct_places = 0; }), KernelForm::workers);
  EXPECT_EQ(form_if([](FormFacts& f) { f.direct_places = f.worker_places = 0; }), std::nullopt);
  EXPECT_EQ(form_if([](FormFacts& f) { f.synchronises_grid = true, f.worker_places = 0; }), std::nullopt);
}

}  // namespace
}  // namespace smlease::detail
