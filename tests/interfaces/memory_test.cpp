#include "interfaces/rig.hpp"

#include <gmock/gmock.h>

namespace smlease::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::HasSubstr;
using Memories = Rig;

constexpr std::size_t kTile = 64;
constexpr std::size_t kTileBytes = kTile * sizeof(int);

TEST_F(Memories, TasksThatEachNeedAllTheRoomEndWithinTheCap) {
  runtime_.gpu_memory().set_cap(3 * kTileBytes);
  const std::array contexts{gpu_, runtime_.context({.sms = 32})};
  std::vector values(20 * kTile, 1);
  std::vector serial(20, 1);
  {
    const auto parts = split(runtime_.vector(std::span{values}), tiles(kTile));
    const auto add = [](VectorView<const int> a, VectorView<const int> b, VectorView<int> c) {
      for (std::size_t k = 0; k < kTile; ++k) c[k] = (a[k] + b[k] + c[k]) % 1009;
    };
    for (int i = 0; i < 200; ++i) {
      const int a = i * 7 % 20;
      const int b = (a + 1 + i % 9) % 20;
      const int c = (a + 10 + i % 7) % 20;
      run(contexts.at(i % 2), add, read(parts[a]), read(parts[b]), read_write(parts[c]));
      serial[c] = (serial[a] + serial[b] + serial[c]) % 1009;
    }
  }
  for (std::size_t k = 0; k < values.size(); ++k) ASSERT_EQ(values[k], serial[k / kTile]);
  EXPECT_EQ(fake_gpu().counts().peak_bytes, 3 * kTileBytes);
}

TEST_F(Memories, TheLeastRecentlyUsedGoesFirstAndOnlyChangesAreWrittenBack) {
  runtime_.gpu_memory().set_cap(2 * kTileBytes);
  std::vector values(3 * kTile, 1);
  const auto parts = split(runtime_.vector(std::span{values}), tiles(kTile));
  for (const int i : {0, 1, 0, 2, 0}) run(gpu_, [](VectorView<const int>) {}, read(parts[i])).wait();
  EXPECT_EQ(counters().to_devices.count, 3U);
  EXPECT_EQ(counters().to_host.count, 0U);
}

TEST_F(Memories, ADeviceThatOthersHaveFilledEvictsBelowTheCap) {
  const auto hardware = fake_hardware({.gpus = 1, .memory = 10 * kTileBytes});
  void* const taken = hardware.gpus[0]->allocate(8 * kTileBytes);
  const Runtime runtime = Runtime::on(hardware);
  const Context context = runtime.context({.sms = all});
  const auto whole = runtime.vector<int>(6 * kTile);
  for (const auto& part : split(whole, tiles(kTile))) run(context, fill_with(3), write(part));
  EXPECT_THAT(contents(whole), Each(3));
  run(context, increment, read_write(whole));
  EXPECT_THAT(message_of<TaskError>([&] { context.wait(); }), HasSubstr("others hold too much"));
  hardware.gpus[0]->release(taken, 8 * kTileBytes);
}

TEST_F(Memories, WhatCanNeverFitRunsOnTheCpuOrFailsWithBothSizes) {
  runtime_.gpu_memory().set_cap(kMiB);
  std::vector values(2 * kMiB / sizeof(int), 1);
  const auto x = runtime_.vector(std::span{values});
  for (const std::string& policy : policy_names()) {
    const Context both = runtime_.context({.cpus = 1, .sms = 8, .shares = true, .policy = policy});
    for (int i = 0; i < 3; ++i) run(both, increment, read_write(x));
    both.wait();
  }
  EXPECT_EQ(contents(x).back(), 1 + 3 * policy_names().size());
  run(gpu_, increment, read_write(x));
  EXPECT_THAT(message_of<TaskError>([&] { gpu_.wait(); }), AllOf(HasSubstr("2097152"), HasSubstr("1048576")));
}

TEST(TwoGpus, WhatIsTooLargeForOneRunsOnTheOther) {
  const Runtime runtime = fake_runtime({.gpus = 2});
  runtime.gpu_memory(0).set_cap(kTileBytes);
  const Context context = runtime.context({.sms = all, .gpus = {{1, all}}});
  const auto parts = split(runtime.vector<int>(40 * kTile), tiles(2 * kTile));
  for (const auto& part : parts) run(context, fill_with(1), write(part));
  context.wait();
  EXPECT_EQ(runtime.gpu_memory(1).use().used, 40 * kTileBytes);
}

TEST_F(Memories, ALenderThatWaitsForItsBorrowersRoomLetsItFinish) {
  runtime_.gpu_memory().set_cap(kTileBytes);
  const Context lender = runtime_.context({.sms = 32, .lends = true});
  const Context borrower = runtime_.context({.borrows = true});
  const Codelet fill{"fill", on_cuda([](CudaTask& t, VectorView<int> x) {
                       as_fake(t.queue()).enqueue_marked([x](const SmSet&) { fill_with(1)(x); });
                     })};
  const auto parts = split(runtime_.vector<int>(2 * kTile), blocks(2));
  fake_gpu().hold();
  borrower.submit(fill, write(parts[0]));
  ASSERT_TRUE(eventually([&] { return fake_gpu().counts().launches == 1; }));
  lender.submit(fill, write(parts[1]));
  std::this_thread::sleep_for(kMoment);
  fake_gpu().resume();
  EXPECT_TRUE(runtime_.wait_for(kPatience));
}

TEST_F(Memories, LargeBuffersArePinnedOnceForAsLongAsTheirHandlesLive) {
  std::vector values(kMiB, 1);
  {
    const auto whole = runtime_.vector(std::span{std::as_const(values)});
    const auto look = [](VectorView<const int>) {};
    EXPECT_EQ(fake_gpu().counts().pinned_bytes, 0U);
    for (const auto& part : split(whole, blocks(4))) run(gpu_, look, read(part)).wait();
    run(gpu_, look, read(runtime_.vector(std::span{std::as_const(values)}.first(kMiB / 2))));
    EXPECT_EQ(fake_gpu().counts().pinned_bytes, whole.bytes());

    const auto made = runtime_.vector<int>(kMiB);
    run(gpu_, fill_with(1), write(made));
    EXPECT_EQ(contents(made), values);
    EXPECT_EQ(fake_gpu().counts().pinned_bytes, 2 * whole.bytes());
  }
  EXPECT_EQ(fake_gpu().counts().pinned_bytes, 0U);
}

TEST(FailingDevice, ThatKeepsContentsFromComingHomeFailsTheNextWaitOnTheRuntime) {
  const Hardware hardware = fake_hardware({.gpus = 1});
  const Runtime runtime = Runtime::on(hardware);
  std::vector values = counting(kTile);
  {
    const auto x = runtime.vector(std::span{values}, "x");
    run(runtime.context({.sms = all}), increment, read_write(x)).wait();
    as_fake(*hardware.gpus[0]).fault();
  }
  EXPECT_THAT(message_of<TaskError>([&] { runtime.wait(); }), AllOf(HasSubstr("handle 'x'"), HasSubstr("faulted")));
  EXPECT_NO_THROW(runtime.wait());
}

TEST(FailingDevice, ThatKeepsContentsFromComingHomeMakesTheLastCloseThrow) {
  const Hardware hardware = fake_hardware({.gpus = 1});
  const Runtime runtime = Runtime::on(hardware);
  std::vector values = counting(kTile);
  auto x = runtime.vector(std::span{values}, "x");
  auto copy = x;
  run(runtime.context({.sms = all}), increment, read_write(x)).wait();
  as_fake(*hardware.gpus[0]).fault();
  EXPECT_NO_THROW(copy.close());
  EXPECT_THAT(message_of<TaskError>([&] { x.close(); }), AllOf(HasSubstr("handle 'x'"), HasSubstr("faulted")));
  EXPECT_FALSE(x);
  EXPECT_NO_THROW(runtime.wait());
}

TEST(FailingDevice, DuringShutdownIsReportedAndEverythingIsFreed) {
  const Hardware hardware = fake_hardware({.gpus = 1});
  FakeDevice& device = as_fake(*hardware.gpus[0]);
  std::vector values = counting(kTile);
  ::testing::internal::CaptureStderr();
  {
    const Runtime runtime = Runtime::on(hardware);
    const Context context = runtime.context({.sms = all});
    const auto x = runtime.vector(std::span{values}, "x");
    run(context, increment, read_write(x)).wait();
    device.fault();
  }
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("handle 'x' could not be brought home"));
  EXPECT_EQ(device.counts().live_allocations, 0U);
}

TEST(FailingDevice, WhilePartsAreOnItIsReportedAtShutdown) {
  const Hardware hardware = fake_hardware({.gpus = 1});
  std::vector values = counting(kTile);
  ::testing::internal::CaptureStderr();
  {
    const Runtime runtime = Runtime::on(hardware);
    const Context context = runtime.context({.sms = all});
    const auto parts = split(runtime.vector(std::span{values}, "x"), blocks(2));
    run(context, increment, read_write(parts[0])).wait();
    as_fake(*hardware.gpus[0]).fault();
  }
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("handle 'x' could not be brought home"));
  EXPECT_EQ(as_fake(*hardware.gpus[0]).counts().live_allocations, 0U);
}

}  // namespace
}  // namespace smlease::testing
