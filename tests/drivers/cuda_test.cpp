#include "drivers/contract.hpp"
#include "drivers/cuda_kernels.hpp"

#include <smlease/common/error.hpp>
#include <smlease/drivers/hardware.hpp>
#include <smlease/partition/cuda/gpu.hpp>

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <gmock/gmock.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <random>

namespace smlease::testing {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Words = std::vector<std::uint32_t>;

std::shared_ptr<Device> open_device() {
  static const Hardware hardware = open_hardware({.opencl = 0});
  return hardware.gpus.empty() ? nullptr : hardware.gpus.back();
}

INSTANTIATE_TEST_SUITE_P(Cuda, DriverContract, ::testing::Values(Driver{"cuda", open_device}));

template <class T>
T* as(Address address) {
  return static_cast<T*>(address.base);
}

class Cuda : public DeviceTest {
 protected:
  void SetUp() override {
    device_ = open_device();
    if (!device_) GTEST_SKIP() << "this machine has no GPU";
    if (device_->info().groups.size() < 3) GTEST_SKIP() << "this GPU has too few groups of SMs";
    neighbours_ = {device_->make_lease(group(0)), device_->make_lease(group(1) | group(2))};
    lease_ = device_->make_lease(group(0));
    queue_ = device_->make_queue({.lease = lease_.get(), .while_waiting = [this] { while_waiting_(); }});
    queue_->begin_task(group(0));
  }

  [[nodiscard]] const SmSet& group(std::size_t index) const { return device_->info().groups.at(index); }
  CudaQueue& queue() { return dynamic_cast<CudaQueue&>(*queue_); }

  std::array<std::unique_ptr<SmLease>, 2> neighbours_;  // For their green contexts.
  std::unique_ptr<SmLease> lease_;
  std::function<void()> while_waiting_ = [] {};
};

TEST_F(Cuda, AnActionAtTheQueuesEndFindsItsStreamValidAndIdle) {
  cudaStream_t stream = queue().stream();
  std::vector<cudaError_t> found;
  queue().before_stream_ends([&] { found.push_back(cudaStreamQuery(stream)); });
  queue_->begin_task(group(1) | group(2));
  static_cast<void>(queue().stream());
  EXPECT_TRUE(found.empty());
  queue_.reset();
  EXPECT_EQ(found, std::vector{cudaSuccess});
}

TEST_F(Cuda, AnyMixOfKernelsAndCopiesRunsInProgramOrder) {
  constexpr int kCount = 300'000;  // Several pieces, when staged.
  constexpr std::size_t kBytes = kCount * sizeof(std::uint32_t);
  const std::array library_sms{group(0), group(1) | group(2), SmSet::range(0, device_->info().sm_count)};
  std::array buffers{upload(Words(kCount)), upload(Words(kCount))};
  std::vector<Words> snapshots(60, Words(kCount));
  std::vector<std::shared_ptr<void>> pins;
  for (std::size_t i = 0; i < snapshots.size(); i += 2) pins.push_back(device_->pin(snapshots[i].data(), kBytes));

  std::mt19937 random(3);
  std::uint32_t value = 0;
  cudaStream_t kept = nullptr;
  for (Words& snapshot : snapshots) {
    for (std::uint32_t term = 1; term < 20; ++term) {
      const Step step{as<std::uint32_t>(buffers[0]), kCount, term, static_cast<int>(random() % 2 * 5000)};
      const auto choice = random() % 7;
      if (choice < 4) value = 3 * value + term;
      if (choice < 2) {
        queue().launch(marked::call(step));
      } else if (choice == 2) {
        queue().launch(untransformed::call(step));
      } else if (choice == 3) {
        if (kept == nullptr) kept = queue().stream();
        launch_step(step, kept);
      } else if (choice == 4) {
        queue_->copy({.direction = Direction::on_device, .to = buffers[1], .from = buffers[0], .width = kBytes});
        std::swap(buffers[0], buffers[1]);
      } else {
        queue_->begin_task(library_sms.at(random() % 3));
        kept = nullptr;
      }
    }
    queue_->copy({.direction = Direction::to_host, .to = {snapshot.data()}, .from = buffers[0], .width = kBytes});
    const Mark mark = queue_->mark();
    queue().launch(marked::call({as<std::uint32_t>(buffers[0]), kCount}));
    while (queue_->reached() < mark) std::this_thread::yield();
    ASSERT_TRUE(snapshot == Words(kCount, value));
    value *= 3;
  }
}

TEST_F(Cuda, TheStreamStaysOnTheTasksLibrarySms) {
  const Gpu gpu(Gpu::count() - 1);
  for (const SmSet& sms : {group(0), group(1) | group(2), gpu.sms(), group(0)}) {
    const Address seen = upload(Words(1024));
    queue_->begin_task(sms);
    EXPECT_EQ(queue_->launch_kind(), LaunchKind::elastic);
    launch_census(as<std::uint32_t>(seen), queue().stream());
    EXPECT_EQ(queue_->launch_kind(), LaunchKind::opaque);
    Words expected(1024);
    for (const int sm : sms) expected.at(gpu.hardware_id(sm)) = 1;
    EXPECT_EQ(download<std::uint32_t>(seen, 1024), expected) << sms.to_string();
  }
}

TEST_F(Cuda, AStreamWithoutAWholeGroupIsRefusedWithTheSizesThatWork) {
  queue_->begin_task(lease_->library_sms(SmSet::range(0, 1)));
  EXPECT_THAT([&] { (void)queue().stream(); },
              ThrowsMessage<ResourceError>(HasSubstr(std::to_string(group(0).size()) + ", ")));
  EXPECT_EQ(queue_->launch_kind(), LaunchKind::elastic);
}

TEST_F(Cuda, NothingOvertakesAParkedKernel) {
  const Address values = upload(Words(100, 1));
  Words sink(100);
  lease_->resize({});
  queue().launch(marked::call({as<std::uint32_t>(values), 100, 2}));
  queue_->copy({.direction = Direction::to_host, .to = {sink.data()}, .from = values, .width = 400});
  const Mark mark = queue_->mark();
  for (int i = 0; i < 10'000; ++i) ASSERT_LT(queue_->reached(), mark);

  while_waiting_ = [] { throw Error("cancelled"); };
  EXPECT_THAT([&] { (void)queue().stream(); }, ThrowsMessage<Error>("cancelled"));
  while_waiting_ = [&] { lease_->resize(group(0)); };
  launch_step({as<std::uint32_t>(values), 100, 1}, queue().stream());
  EXPECT_THAT(download<std::uint32_t>(values, 100), Each(16U));
  EXPECT_THAT(sink, Each(5U));
}

TEST_F(Cuda, DestroyingAQueueDropsWhatIsParked) {
  const Address values = upload(Words(100, 1));
  Words sink(100);
  lease_->resize({});
  queue().launch(marked::call({as<std::uint32_t>(values), 100, 2}));
  queue_->copy({.direction = Direction::to_host, .to = {sink.data()}, .from = values, .width = 400});
  queue_ = device_->make_queue({});
  EXPECT_THAT(sink, Each(0U));
  EXPECT_THAT(download<std::uint32_t>(values, 100), Each(1U));
}

// A product with a long inner dimension, which cuBLAS splits and sums up in its workspace.
TEST_F(Cuda, QueuesUseCublasAndScratchAtOnceOnChangingSms) {
  constexpr int kSide = 32;
  constexpr int kInner = 1 << 16;
  const std::array inputs{upload(std::vector<float>(kSide * kInner, 1)), upload(std::vector<float>(kSide * kInner, 2))};
  const std::array sms{group(0), group(1) | group(2), SmSet::range(0, device_->info().sm_count)};
  const auto multiply = [&](std::size_t index, float expected) {
    const auto owner = device_->make_queue({});
    auto& own = dynamic_cast<CudaQueue&>(*owner);
    std::vector<std::vector<float>> results(100, std::vector<float>(kSide * kSide));
    for (std::size_t task = 0; task < results.size(); ++task) {
      own.begin_task(sms.at((task + index) % sms.size()));
      const Address product = own.scratch(sizeof(float) * kSide * kSide);
      const float* input = as<float>(inputs.at(index));
      const std::array<float, 2> factors{1, 0};
      ASSERT_EQ(cublasSgemm(own.cublas(), CUBLAS_OP_N, CUBLAS_OP_T, kSide, kSide, kInner, &factors[0], input, kSide,
                            input, kSide, &factors[1], as<float>(product), kSide),
                CUBLAS_STATUS_SUCCESS);
      cublasSetPointerMode(own.cublas(), CUBLAS_POINTER_MODE_DEVICE);  // The next task must not inherit this.
      own.copy({Direction::to_host, {results[task].data()}, product, sizeof(float) * kSide * kSide});
    }
    finish(own);
    EXPECT_THAT(results, Each(Each(expected)));
  };
  const std::array threads{std::jthread(multiply, 0, kInner), std::jthread(multiply, 1, 4 * kInner)};
}

TEST_F(Cuda, MemoryQueuesAndCopiesDoNotWaitForARunningKernel) {
  void* pinned = nullptr;
  ASSERT_EQ(cudaMallocHost(&pinned, sizeof(int)), cudaSuccess);
  const std::unique_ptr<int, cudaError_t (*)(void*)> gate(static_cast<int*>(pinned), cudaFreeHost);
  *gate = 0;
  launch_wait(gate.get(), queue().stream());
  const Mark kernel = queue_->mark();

  Words source(1 << 22, 7);
  Words sink(source.size());
  const std::size_t bytes = source.size() * sizeof(std::uint32_t);
  const auto pin = device_->pin(source.data(), bytes);
  {
    const auto other = device_->make_queue({});
    const Address block = other->scratch(bytes);
    other->copy({.direction = Direction::to_device, .to = block, .from = {source.data()}, .width = bytes});
    other->copy({.direction = Direction::to_host, .to = {sink.data()}, .from = block, .width = bytes});
  }
  EXPECT_TRUE(sink == source);
  EXPECT_LT(queue_->reached(), kernel);
  std::atomic_ref<int>{*gate}.store(1);
}

TEST_F(Cuda, PinningLeavesNeighboursOnTheSamePageUsable) {
  constexpr std::size_t kPart = 300'001;
  Words host(3 * kPart, 4);
  const std::array pins{device_->pin(&host[0], kPart * 4), device_->pin(&host[kPart], kPart * 4)};
  ASSERT_NE(pins[0], nullptr);
  const Address block = allocate(3 * kPart * 4);
  for (std::size_t part = 0; part < 3; ++part) {
    queue_->copy({.to = {block.base, part * kPart * 4}, .from = {&host[part * kPart]}, .width = kPart * 4});
  }
  finish(*queue_);
  EXPECT_EQ(cudaMemcpy(block.base, &host[2 * kPart], kPart * 4, cudaMemcpyHostToDevice), cudaSuccess);
  EXPECT_TRUE(download<std::uint32_t>(block, host.size()) == host);
}

using CudaDeathTest = Cuda;

// A fault lasts until the process ends, so it gets a process of its own.
TEST_F(CudaDeathTest, AFaultIsReportedAndTheQueueStillCloses) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto fault = [&] {
    Words sink(1 << 20);
    const Address block = allocate(4 << 20);
    queue().launch(marked::call({.values = nullptr, .count = 1, .idle_cycles = 1'000'000}));
    try {
      queue_->copy({.direction = Direction::to_host, .to = {sink.data()}, .from = block, .width = 4 << 20});
      finish(*queue_);
    } catch (const DeviceError& error) {
      std::fputs(error.what(), stderr);
    }
    queue_.reset();
    std::_Exit(0);
  };
  EXPECT_EXIT(fault(), ::testing::ExitedWithCode(0), "illegal memory access");
}

}  // namespace
}  // namespace smlease::testing
