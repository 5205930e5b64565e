// OpenCL is loaded when it is asked for, and a device that computes on the host keeps to the cores of its lease.
#include "support/tasks.hpp"

#include <smlease/drivers/cpu/affinity.hpp>
#include <smlease/drivers/cpu/shared_library.hpp>

#include <CL/cl.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <mutex>

namespace smlease::testing {
namespace {

/// Where the driver's threads may run while they work for `context`.
CpuSet device_cores(const Context& context) {
  static std::mutex mutex;
  static CpuSet seen;
  const Codelet look{"look", on_opencl([](OpenClTask& task) {
                       const auto note = [](void*) {
                         const std::scoped_lock lock(mutex);
                         seen = seen | detail::thread_affinity();
                       };
                       int unused = 0;
                       clEnqueueNativeKernel(task.opencl().native(), note, &unused, sizeof unused, 0, nullptr, nullptr,
                                             0, nullptr, nullptr);
                     })};
  for (int i = 0; i < 20; ++i) context.submit(look);
  context.wait();
  const std::scoped_lock lock(mutex);
  return std::exchange(seen, {});
}

TEST(DeferredOpenCl, ARuntimeThatIsNotAskedForItLoadsNoDriver) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto loaded_drivers = [] {
    const Runtime runtime({.gpus = 0, .models = ""});
    long value = 1;
    runtime.context({.cpus = 1, .opencl = 0}).submit(affine(), 2L, 3L, read_write(runtime.variable(value))).wait();
    return static_cast<int>(detail::SharedLibrary::loaded({"libpocl"}).size());
  };
  EXPECT_EXIT(std::_Exit(loaded_drivers()), ::testing::ExitedWithCode(0), "");
}

/// A machine whose `count` OpenCL devices are loaded on request.
Runtime deferring_runtime(int count, int& loads) {
  Hardware hardware = fake_hardware({.cores = 1, .gpus = 1, .opencl = count});
  hardware.machine.opencl.clear();
  hardware.open_opencl = [&loads, devices = std::exchange(hardware.opencl, {})] { return ++loads, devices; };
  return Runtime::on(std::move(hardware));
}

TEST(DeferredOpenCl, HandlesAndTasksFromBeforeTheLoadReachTheDevices) {
  int loads = 0;
  const Runtime runtime = deferring_runtime(2, loads);
  const Context gpu = runtime.context({.sms = 8});
  const Context late = runtime.context({});
  long value = 1;
  {
    const auto x = runtime.variable(value);
    for (int i = 0; i < 50; ++i) gpu.submit(affine(), 1L, 1L, read_write(x));
    late.submit(affine(), 2L, 0L, read_write(x));
    EXPECT_EQ(loads, 0);
    late.resize({.opencl = OpenClSet::of({1})});
    runtime.context({.opencl = 1}).submit(affine(), 1L, 5L, read_write(x));
  }
  EXPECT_EQ(value, 107);
  EXPECT_EQ(runtime.machine().opencl.size(), 2U);
  EXPECT_EQ(loads, 1);
}

TEST(DeferredOpenCl, AnyNumberOfDevicesCanBeLoadedUntilThereAreHandles) {
  int loads = 0;
  EXPECT_NO_THROW((void)deferring_runtime(8, loads).opencl_memory(7));
  const Runtime runtime = deferring_runtime(8, loads);
  const auto token = runtime.token();
  EXPECT_EQ(runtime.machine().opencl.size(), 4U);
}

TEST(OpenClDevicesOnCores, ACountPrefersOneThatNobodyHas) {
  Hardware hardware = fake_hardware({.cores = 1, .opencl = 2});
  hardware.machine.opencl[0].uses_cores = true;
  const Runtime runtime = Runtime::on(std::move(hardware));
  const std::array contexts{runtime.context({.opencl = 1}), runtime.context({.opencl = 1}),
                            runtime.context({.opencl = 1})};
  for (int i = 0; const Context& context : contexts) EXPECT_EQ(context.lease().opencl, OpenClSet::of({i++ % 2}));
  EXPECT_THROW((void)runtime.context({.opencl = 2}), ResourceError);
}

class OpenClOnCores : public ::testing::Test {
 protected:
  void SetUp() override {
    const Machine& machine = runtime_.machine();
    const auto found = std::ranges::find_if(machine.opencl, &DeviceInfo::uses_cores);
    if (found == machine.opencl.end() || machine.cores.size() < 2) GTEST_SKIP() << "needs PoCL and two cores";
    device_ = OpenClSet::of({static_cast<int>(found - machine.opencl.begin())});
    first_ = CpuSet::of({machine.cores[0].id});
    second_ = CpuSet::of({machine.cores[1].id});
  }

  Runtime runtime_{{.gpus = 0, .models = ""}};
  OpenClSet device_;
  CpuSet first_;
  CpuSet second_;
};

TEST_F(OpenClOnCores, TwoContextsEachHaveAPartAndCanExchangeThem) {
  const Context left = runtime_.context({.cpus = first_, .opencl = device_});
  const Context right = runtime_.context({.cpus = second_, .opencl = device_});
  EXPECT_EQ(device_cores(left), first_);
  EXPECT_EQ(device_cores(right), second_);
  runtime_.resize({{left, {.cpus = second_}}, {right, {.cpus = first_}}}).wait();
  EXPECT_EQ(device_cores(left), second_);
  EXPECT_EQ(device_cores(right), first_);
}

TEST_F(OpenClOnCores, AContextWithoutCoresUsesItsParentsOrUnleasedOnesButNeverAnothers) {
  const Context other = runtime_.context({.cpus = first_, .opencl = device_});
  const Context coreless = runtime_.context({.opencl = device_});
  EXPECT_EQ(device_cores(other.context({.opencl = device_})), first_);
  EXPECT_EQ(device_cores(coreless) & first_, CpuSet());
  other.resize({.cpus = all});
  if (other.lease().cpus != detail::thread_affinity()) return;  // A quota has left cores outside the runtime.
  EXPECT_THAT(message_of<TaskError>([&] { device_cores(coreless); }), ::testing::HasSubstr("give it one with 'cpus'"));
}

}  // namespace
}  // namespace smlease::testing
