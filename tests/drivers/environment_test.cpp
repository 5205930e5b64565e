// Drivers and settings that a process is stuck with once it has met them, so each case has a process of its own.
#include <smlease/common/error.hpp>
#include <smlease/drivers/hardware.hpp>

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sched.h>

#include <cstdlib>
#include <iostream>

namespace smlease {
namespace {

/// `body` must return true, and print something that matches `output`.
void expect_of_new_process(const std::function<bool()>& body, const std::string& output) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(std::_Exit(body() ? 0 : 1), ::testing::ExitedWithCode(0), output);
}

bool is_refused(const HardwareOptions& options) try {
  static_cast<void>(open_hardware(options));
  return false;
} catch (const ResourceError& error) {
  std::cerr << "refused: " << error.what();
  return true;
}

TEST(Environment, ThreadsArePinnedWithATopologyThatIsSaidToBeThisMachines) {
  expect_of_new_process(
      [] {
        setenv("HWLOC_SYNTHETIC", "core:1024 pu:1", 1);  // NOLINT(concurrency-mt-unsafe)
        setenv("HWLOC_THISSYSTEM", "1", 1);              // NOLINT(concurrency-mt-unsafe)
        const Hardware hardware = open_hardware({.gpus = 0, .opencl = 0});
        const int core = hardware.machine.cores.back().id;
        hardware.pin(CpuSet::of({core}));
        cpu_set_t mask;
        return sched_getaffinity(0, sizeof mask, &mask) == 0 && CPU_COUNT(&mask) == 1 && sched_getcpu() == core;
      },
      "");
}

TEST(Environment, HwlocThatWouldPinNothingIsRefused) {
  expect_of_new_process(
      [] {
        setenv("HWLOC_SYNTHETIC", "core:4 pu:1", 1);  // NOLINT(concurrency-mt-unsafe)
        return is_refused({.gpus = 0, .opencl = 0});
      },
      "HWLOC_THISSYSTEM");
}

#ifdef BROKEN_LIBCUDA
TEST(Environment, AGpuThatCannotBeUsedLeavesTheCoresAndSaysWhy) {
  const auto expect_cause = [](const char* variable, int value, const std::string& cause) {
    expect_of_new_process(
        [&] {
          *static_cast<int*>(dlsym(dlopen(BROKEN_LIBCUDA, RTLD_NOW), variable)) = value;
          const Machine machine = open_hardware({.opencl = 0}).machine;
          return machine.gpus.empty() && !machine.cores.empty() && is_refused({.gpus = 1, .opencl = 0});
        },
        "going on with 0 GPUs: " + cause + ".*refused: " + cause);
  };
  expect_cause("driver_version", 12'020, "the NVIDIA driver is for CUDA 12.2");
  expect_cause("start_result", 803, "starting the NVIDIA driver failed: CUDA error 803");
  expect_cause("compute_mode", 2, "GPU 0 .Broken. cannot be used: its compute mode is 'prohibited'");
  expect_cause("compute_mode", 3, "GPU 0 .Broken. cannot be used: its compute mode admits one process");
  expect_cause("compute_mode", 0, "GPU 0 .Broken. cannot be used: cuDeviceGetDevResource failed: it needs a newer");
}
#endif

}  // namespace
}  // namespace smlease
