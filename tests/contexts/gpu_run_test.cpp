#include "gpu_fixture.hpp"

namespace smlease::testing {
namespace {

TEST_F(RuntimeOnGpu, RunGivesLibraryCodeTheLeasesStreamAndWaitsForItsWork) {
  const Context context = runtime().context({});
  const int blocks = 2 * blocks_to_fill(gpu().sms());
  const Values values(static_cast<std::size_t>(blocks) * gpu_kernels::kThreads);
  for (const SmSet& group : {gpu().groups().front(), gpu().groups().back()}) {
    context.resize({.sms = group});
    const Values starts(kHardwareIds);
    const Update update{.values = values.data(), .blocks = blocks, .cycles = 100'000, .starts = starts.data()};
    context.run([&](cudaStream_t stream) { gpu().launch(gpu_kernels::untransformed::call(update), stream); });
    unsigned started = 0;
    for (const unsigned count : starts.read()) started += count;
    EXPECT_EQ(started, static_cast<unsigned>(blocks));
    EXPECT_EQ(counted(starts).to_string(), group.to_string());
  }
}

}  // namespace
}  // namespace smlease::testing
