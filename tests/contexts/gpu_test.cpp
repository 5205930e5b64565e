#include "gpu_fixture.hpp"

#include <gmock/gmock.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace smlease::testing {
namespace {

using namespace std::chrono_literals;

TEST_F(RuntimeOnGpu, KernelsRunWhereTheLeaseSaysAfterChurn) {
  const int all_sms = gpu().sm_count();
  Context a = runtime().context({.sms = all_sms / 3});
  const Context b = runtime().context({.sms = all_sms / 3 + 1});
  a = {};
  const Context c = runtime().context({.sms = all_sms / 2});
  EXPECT_TRUE((b.lease().sms & c.lease().sms).empty());
  for (const Context& context : {b, c}) {
    EXPECT_EQ(sms_seen(context, marked_), context.lease().sms.to_string());
    EXPECT_EQ(sms_seen(context, library_), context.lease().library_sms.to_string());
  }
}

TEST_F(RuntimeOnGpu, AnySizeIsGrantedAndOneMoreThanAllIsRefused) {
  for (const int sms : {1, 7, gpu().sm_count() / 2, gpu().sm_count()}) {
    const Context context = runtime().context({.sms = sms});
    EXPECT_THROW(context.resize({.sms = gpu().sm_count() + 1}), ResourceError);
    EXPECT_EQ(context.lease().sms.size(), sms);
    EXPECT_EQ(sms_seen(context, marked_), context.lease().sms.to_string());
  }
}

TEST_F(RuntimeOnGpu, AStreamOnALeaseWithoutAGroupNamesTheSizesThatWork) {
  const Context context = runtime().context({.sms = 1});
  const Codelet ask{"ask", on_cuda([](CudaTask& t) { static_cast<void>(t.stream()); })};
  EXPECT_THAT([&] { context.submit(ask).wait(); },
              ::testing::ThrowsMessage<TaskError>(::testing::HasSubstr(std::to_string(gpu().library_sizes().front()))));
}

TEST_F(RuntimeOnGpu, AKernelShrunkToNothingFinishesElsewhere) {
  const Values starts(kHardwareIds);
  const Context context = runtime().context({.sms = SmSet::range(0, 2)});
  Chain chain(runtime(), 20'000);
  const Task task = chain.submit(context, marked_, {.cycles = 100'000, .starts = starts.data()});
  ASSERT_TRUE(eventually([&] { return counted(starts).size() == 2; }));
  context.resize({.sms = 0}).wait();
  starts.write(std::vector<unsigned>(kHardwareIds));
  EXPECT_FALSE(task.wait_for(20ms));
  EXPECT_TRUE(counted(starts).empty());
  EXPECT_THAT(context.backlog().to_string(), ::testing::HasSubstr("parked in a marked launch"));
  context.resize({.sms = SmSet::range(5, 18)});
  EXPECT_TRUE(chain.is_right());
  EXPECT_EQ(counted(starts).to_string(), "5-17");
}

TEST_F(RuntimeOnGpu, AParentsKernelFinishesOnAChildThatShrinksToNothing) {
  const Values starts(kHardwareIds);
  const Context parent = runtime().context({.sms = SmSet::range(0, 2)});
  const Context child = parent.context({.sms = 2});
  Chain chain(runtime(), 20'000);
  const Task task = chain.submit(parent, marked_, {.cycles = 100'000, .starts = starts.data()});
  ASSERT_TRUE(eventually([&] { return counted(starts).size() == 2; }));
  EXPECT_TRUE(child.resize({.sms = 0}).wait_for(10s));
  EXPECT_TRUE(task.wait_for(10s));
  EXPECT_TRUE(chain.is_right());
  EXPECT_EQ(counted(starts).to_string(), "0-1");
}

TEST_F(RuntimeOnGpu, LibraryKernelsFollowAResize) {
  const Context context = runtime().context({.sms = gpu().groups()[0]});
  EXPECT_EQ(sms_seen(context, library_), gpu().groups()[0].to_string());
  context.resize({.sms = gpu().groups()[2]});
  EXPECT_EQ(sms_seen(context, library_), gpu().groups()[2].to_string());
}

TEST_F(RuntimeOnGpu, ALenderMayWaitForABorrowerThatHasOnlyItsSms) {
  const Context lender = runtime().context({.sms = all, .lends = true});
  const Context borrower = runtime().context({.borrows = true});
  Chain chain(runtime(), 4000);
  for (int i = 0; i < 100; ++i) {
    chain.submit(borrower, i % 2 == 0 ? marked_ : library_, {.cycles = 8000, .yields = true});
    chain.submit(lender, i % 3 == 0 ? marked_ : library_);
  }
  EXPECT_TRUE(chain.is_right());
}

// The long kernel ends only after all the others have, so false ordering would show as a time-out.
TEST_F(RuntimeOnGpu, TwelveContextsDoNotQueueBehindALongKernel) {
  std::vector<Context> contexts;
  std::vector<Chain> chains;
  for (int i = 0; i < 12; ++i) {
    contexts.push_back(runtime().context({.sms = gpu().sm_count() / 16}));
    chains.emplace_back(runtime(), i == 0 ? 400'000 : 64);
    for (const Updater* codelet : {&marked_, &library_}) chains[i].submit(contexts[i], *codelet).wait();
  }
  Task slow;
  for (int i = 0; i < 3; ++i) slow = chains[0].submit(contexts[0], marked_, {.cycles = 2'000'000, .yields = true});
  for (int round = 0; round < 20; ++round) {
    for (int i = 1; i < 12; ++i) {
      EXPECT_TRUE(chains[i].submit(contexts[i], round % 2 == 0 ? marked_ : library_).wait_for(2s)) << "context " << i;
    }
  }
  EXPECT_FALSE(slow.done());
  EXPECT_TRUE(contexts[0].resize({.sms = 0}).wait_for(2s));
  contexts[0].close();
  for (int i = 1; i < 12; ++i) EXPECT_TRUE(chains[i].is_right());
}

TEST_F(RuntimeOnGpu, TasksOnDifferentStreamsKeepTheirScratch) {
  const Context context = runtime().context({.sms = all});
  const Updater through_scratch{
      "through scratch", on_cuda([](CudaTask& t, Update update, VectorView<unsigned> values) {
        const std::size_t bytes = values.size() * sizeof(unsigned);
        update.values = static_cast<unsigned*>(t.scratch(bytes));
        check(cudaMemcpyAsync(update.values, values.data(), bytes, cudaMemcpyDefault, t.stream()));
        t.cuda().launch(gpu_kernels::marked::call(update));
        check(cudaMemcpyAsync(values.data(), update.values, bytes, cudaMemcpyDefault, t.stream()));
      })};
  std::vector<Chain> chains;
  chains.reserve(6);
  for (int i = 0; i < 6; ++i) chains.emplace_back(runtime(), 32 + i);
  for (int round = 0; round < 20; ++round) {
    for (Chain& chain : chains) chain.submit(context, through_scratch, {.cycles = 200'000});
  }
  for (const Chain& chain : chains) EXPECT_TRUE(chain.is_right());
}

}  // namespace
}  // namespace smlease::testing
