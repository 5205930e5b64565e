#include "interfaces/random_programs.hpp"

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <thread>

namespace smlease::testing {
namespace {

TEST(RandomPrograms, EqualASerialRunOnAGpu) {
  const Hardware hardware = open_hardware();
  if (hardware.gpus.empty()) GTEST_SKIP() << "there is no GPU";
  check_random_programs(hardware, {.count = 300, .threads = 4, .launch = launch_mixing});
}

TEST(GpuMemory, IsReadOnlyAfterTheWorkThatWasQueuedOnItBeforeItsHandleWasMade) {
  const Runtime runtime{{.opencl = 0, .models = ""}};
  if (runtime.machine().gpus.empty()) GTEST_SKIP() << "there is no GPU";
  constexpr std::size_t kBytes = 256;
  char* memory = nullptr;
  cudaStream_t stream = nullptr;
  ASSERT_EQ(cudaMalloc(reinterpret_cast<void**>(&memory), kBytes), cudaSuccess);
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  const auto dawdle = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(50)); };
  for (const char value : {'a', 'b', 'c'}) {
    ASSERT_EQ(cudaLaunchHostFunc(stream, dawdle, nullptr), cudaSuccess);
    ASSERT_EQ(cudaMemsetAsync(memory, value, kBytes, stream), cudaSuccess);
    const auto view = acquire(read(runtime.gpu_memory().vector(std::span{memory, kBytes})));
    EXPECT_EQ(std::ranges::count(view, value), kBytes);
  }
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
  EXPECT_EQ(cudaFree(memory), cudaSuccess);
}

TEST(GpuMemory, MakingItsHandleSparesAnotherThreadsCapture) {
  const Runtime runtime{{.opencl = 0, .models = ""}};
  if (runtime.machine().gpus.empty()) GTEST_SKIP() << "there is no GPU";
  char* memory = nullptr;
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaMalloc(reinterpret_cast<void**>(&memory), 1), cudaSuccess);
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
  const std::jthread other([&] { static_cast<void>(runtime.gpu_memory().vector(std::span{memory, 1})); });
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
}

}  // namespace
}  // namespace smlease::testing
