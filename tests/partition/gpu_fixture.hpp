#pragma once

#include "probes.hpp"

#include <smlease/common/error.hpp>
#include <smlease/partition/cuda/lane.hpp>

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <vector>

namespace smlease::testing {

inline void check(cudaError_t error) {
  if (error != cudaSuccess) throw DeviceError(cudaGetErrorString(error));
}

inline int attribute_of_gpu(cudaDeviceAttr attribute) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, 0));
  return value;
}
inline bool is_under_mps() { return attribute_of_gpu(cudaDevAttrMpsEnabled) != 0; }
inline bool is_hopper_or_later() { return attribute_of_gpu(cudaDevAttrComputeCapabilityMajor) >= 9; }

/// Device memory, whose copies do not wait for running kernels.
class Values {
 public:
  explicit Values(std::size_t count) : Values(std::vector<unsigned>(count)) {}
  explicit Values(const std::vector<unsigned>& initial) : count_(initial.size()) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, count_ * sizeof(unsigned)));
    memory_.reset(memory, cudaFree);
    write(initial);
  }

  [[nodiscard]] unsigned* data() const { return static_cast<unsigned*>(memory_.get()); }
  void write(const std::vector<unsigned>& values) const { copy(data(), values.data()); }
  [[nodiscard]] std::vector<unsigned> read() const {
    std::vector<unsigned> values(count_);
    copy(values.data(), data());
    return values;
  }

 private:
  void copy(void* to, const void* from) const {
    check(cudaMemcpyAsync(to, from, count_ * sizeof(unsigned), cudaMemcpyDefault, cudaStreamPerThread));
    check(cudaStreamSynchronize(cudaStreamPerThread));
  }

  std::size_t count_;
  std::shared_ptr<void> memory_;
};

/// Host memory that running kernels read.
class Flags {
 public:
  explicit Flags(std::size_t count = 1) {
    void* memory = nullptr;
    check(cudaHostAlloc(&memory, count * sizeof(unsigned), cudaHostAllocMapped));
    memory_.reset(memory, cudaFreeHost);
    std::fill_n(data(), count, 0);
  }

  [[nodiscard]] volatile unsigned* data() const { return static_cast<unsigned*>(memory_.get()); }
  void set() const { *data() = 1; }

 private:
  std::shared_ptr<void> memory_;
};

/// Calls `done` until it says so, and returns whether it did in time.
template <class Done>
bool eventually(Done done, std::chrono::microseconds limit = std::chrono::seconds{10}) {
  for (const auto end = std::chrono::steady_clock::now() + limit; std::chrono::steady_clock::now() < end;) {
    if (done()) return true;
  }
  return false;
}

/// Where the blocks of one `probes::record` launch ran, and how often.
class Recording {
 public:
  explicit Recording(int blocks) : blocks_(blocks), runs_(blocks), sm_ids_(blocks) {}

  [[nodiscard]] KernelCall call(unsigned cycles = 4000) const {
    return probes::record(blocks_, cycles, runs_.data(), sm_ids_.data());
  }
  [[nodiscard]] KernelCall unmarked_call() const {
    return probes::record_unmarked(blocks_, runs_.data(), sm_ids_.data());
  }
  void run_natively(CUstream_st* stream) const {
    probes::record_natively(blocks_, stream, runs_.data(), sm_ids_.data());
    check(cudaGetLastError());
    check(cudaStreamSynchronize(stream));
  }

  [[nodiscard]] int blocks_that_ran(unsigned times) const {
    return static_cast<int>(std::ranges::count(runs_.read(), times));
  }
  [[nodiscard]] bool each_ran(unsigned times) const { return blocks_that_ran(times) == blocks_; }

  [[nodiscard]] std::string sms(const Gpu& gpu) const {
    SmSet sms;
    for (const int id : ids()) sms.insert(gpu.logical_sm(id));
    return sms.to_string();
  }
  [[nodiscard]] int sm_count() const { return ids().size(); }

 private:
  [[nodiscard]] SmSet ids() const {
    const std::vector<unsigned> ids = sm_ids_.read();
    return SmSet(std::vector<int>(ids.begin(), ids.end()));
  }

  int blocks_;
  Values runs_;
  Values sm_ids_;
};

class GpuTest : public ::testing::Test {
 protected:
  static void SetUpTestSuite() {
    // Loading a kernel on first use would wait for the kernels that these tests hold on the device.
    setenv("CUDA_MODULE_LOADING", "EAGER", 1);  // NOLINT(concurrency-mt-unsafe)
  }

  void SetUp() override {
    if (Gpu::count() == 0) GTEST_SKIP() << "no GPU";
    gpu_ = std::make_unique<Gpu>();
    ASSERT_TRUE(std::getenv("SMLEASE_TEST_EXPECTS_MPS") == nullptr || is_under_mps());  // NOLINT(concurrency-mt-unsafe)
  }

  [[nodiscard]] Gpu& gpu() const { return *gpu_; }

  /// How many blocks of the probes fill `sms`.
  [[nodiscard]] static int blocks_to_fill(const SmSet& sms) {
    return sms.size() * (attribute_of_gpu(cudaDevAttrMaxThreadsPerMultiProcessor) / probes::kThreads);
  }

 private:
  std::unique_ptr<Gpu> gpu_;
};

/// Each test runs once for each form, which its lanes use wherever the kernel and the lease allow it.
class InEachForm : public GpuTest, public ::testing::WithParamInterface<KernelForm> {
 protected:
  [[nodiscard]] static LaneOptions options() { return {.form = GetParam()}; }
};

#define SMLEASE_TEST_IN_EACH_FORM(suite)                                                        \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::Values(KernelForm::direct, KernelForm::workers), \
                           [](const auto& test) { return test.param == KernelForm::direct ? "Direct" : "Workers"; })

}  // namespace smlease::testing
