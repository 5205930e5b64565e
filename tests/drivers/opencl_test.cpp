#include "drivers/contract.hpp"

#include <smlease/common/error.hpp>
#include <smlease/drivers/cpu/affinity.hpp>
#include <smlease/drivers/hardware.hpp>
#include <smlease/drivers/opencl/queue.hpp>

#include <CL/cl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <mutex>

namespace smlease::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Ints = std::vector<int>;

std::shared_ptr<Device> open_device() {
  const Hardware hardware = open_hardware({.gpus = 0, .opencl_on_cuda_gpus = true});
  return hardware.opencl.empty() ? nullptr : hardware.opencl.front();
}

INSTANTIATE_TEST_SUITE_P(OpenCl, DriverContract, ::testing::Values(Driver{"opencl", open_device}));

constexpr const char* kSource = R"(
  __kernel void add(__global int* values, int amount) {
    values[get_global_id(1) * get_global_size(0) + get_global_id(0)] += amount * FACTOR;
  }
  __kernel void reverse(__global int* values, __local int* group) {
    group[get_local_id(0)] = values[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    values[get_global_id(0)] = group[get_local_size(0) - 1 - get_local_id(0)];
  })";

class OpenCl : public DeviceTest {
 protected:
  void SetUp() override {
    device_ = open_device();
    if (!device_) GTEST_SKIP() << "this machine has no OpenCL device";
    queue_ = device_->make_queue({});
    values_ = upload(Ints{1, 2, 3, 4});
  }

  OpenClQueue& queue() { return dynamic_cast<OpenClQueue&>(*queue_); }
  Ints values() { return download<int>(values_, 4); }

  template <class... Arguments>
  auto launching(std::string_view kernel, OpenClLaunch shape, Arguments... arguments) {
    return [=, this] { queue().launch(program_, kernel, shape, arguments...); };
  }

  OpenClProgram program_{kSource, "-DFACTOR=1"};
  Address values_;
};

TEST_F(OpenCl, KernelsTakeValuesViewsAndLocalMemoryAndRunInOrder) {
  struct View {
    Address place;
    [[nodiscard]] Address address() const { return place; }
  };
  queue().launch(program_, "add", {.global = 2}, values_, 10);
  queue().launch(program_, "reverse", {.global = 4, .local = 4}, View{values_}, LocalMemory{4 * sizeof(int)});
  queue().launch(program_, "add", {.global = {2, 2}, .local = {1, 2}}, values_, 100);
  queue().launch(program_, "add", {.global = {2, 0}}, values_, 1000);
  EXPECT_EQ(values(), (Ints{104, 103, 112, 111}));
}

TEST_F(OpenCl, OneSourceWithOtherOptionsIsAnotherProgram) {
  const std::string path = ::testing::TempDir() + "smlease-" + std::to_string(getpid()) + ".cl";
  std::ofstream(path) << kSource;
  const OpenClProgram tenfold = OpenClProgram::from_file(path, "-DFACTOR=10");
  EXPECT_EQ(OpenClProgram::from_file(path, "-DFACTOR=1"), program_);
  std::remove(path.c_str());
  EXPECT_THAT([&] { (void)OpenClProgram::from_file(path); }, ThrowsMessage<UsageError>(HasSubstr(path)));
  EXPECT_THROW((void)OpenClProgram::from_file(::testing::TempDir()), UsageError);

  queue().launch(program_, "add", {.global = 4}, values_, 1);
  queue().launch(tenfold, "add", {.global = 4}, values_, 1);
  EXPECT_EQ(values(), (Ints{12, 13, 14, 15}));
}

TEST_F(OpenCl, AFailedBuildGivesItsLogEachTime) {
  program_ = OpenClProgram("__kernel void broken() { undeclared_name = 1; }");
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT(launching("broken", {.global = 1}), ThrowsMessage<UsageError>(HasSubstr("undeclared_name")));
  }
}

TEST_F(OpenCl, MisuseIsRefusedWithItsCauseAndRunsNothing) {
  const auto refused = [](auto... parts) { return ThrowsMessage<UsageError>(AllOf(HasSubstr(parts)...)); };
  EXPECT_THAT(launching("sum", {.global = 4}), refused("'sum'", "reverse"));
  EXPECT_THAT(launching("add", {.global = 4}, values_), refused("takes 2", "given 1"));
  EXPECT_THAT(launching("add", {.global = 4}, 1.0, 1), refused("values", "Address"));
  EXPECT_THAT(launching("add", {.global = 4}, values_, 1.0), refused("int amount", "8 bytes"));
  EXPECT_THAT(launching("add", {.global = 2}, Address{values_.base, 8}, 1), refused("values", "offset"));
  EXPECT_THAT(launching("add", {.global = 4, .local = 3}, values_, 1), refused("global size 4", "local size 3"));
  EXPECT_THAT(launching("add", {}, values_, 1), refused("'add'", "global size none"));
  EXPECT_THAT(launching("reverse", {.global = 4}, values_, LocalMemory{1U << 30U}),
              refused("'reverse'", "local memory"));
  EXPECT_EQ(values(), (Ints{1, 2, 3, 4}));
}

template <class T>
struct TypedView {
  Address place;
  [[nodiscard]] Address address() const { return place; }
  [[nodiscard]] T* data() const { return nullptr; }
};

TEST_F(OpenCl, AnArgumentOfTheRightSizeAndTheWrongTypeIsRefused) {
  program_ = OpenClProgram(R"(
    typedef float real;
    __kernel void set(__global float* out, double wide, uint count, real narrow) { *out = wide + count + narrow; })");
  const auto refused = [](auto... parts) { return ThrowsMessage<UsageError>(AllOf(HasSubstr(parts)...)); };
  const TypedView<float> out{values_};
  const OpenClLaunch one{.global = 1};
  EXPECT_THAT(launching("set", one, out, std::size_t{1}, 2, 4.0F), refused("double wide", "an integer"));
  EXPECT_THAT(launching("set", one, out, 1.0, 2.0F, 4.0F), refused("uint count", "a float"));
  EXPECT_THAT(launching("set", one, out, 1.0, 2, 4), refused("real narrow", "an integer"));
  EXPECT_THAT(launching("set", one, TypedView<double>{values_}, 1.0, 2, 4.0F), refused("float* out", "a double"));
  launching("set", one, out, 1.0, 2, 4.0F)();
  EXPECT_EQ(download<float>(values_, 1)[0], 7.0F);
}

/// Where the driver's threads may run when they do a task's work.
CpuSet cores_of_task(Queue& queue) {
  static std::mutex mutex;
  static CpuSet seen;
  const auto note = [](void*) {
    const std::scoped_lock lock(mutex);
    seen = seen | detail::thread_affinity();
  };
  queue.begin_task({});
  for (int i = 0; i < 20; ++i) {
    clEnqueueNativeKernel(dynamic_cast<OpenClQueue&>(queue).native(), note, &i, sizeof i, 0, nullptr, nullptr, 0,
                          nullptr, nullptr);
  }
  finish(queue);
  const std::scoped_lock lock(mutex);
  return std::exchange(seen, {});
}

TEST_F(OpenCl, EachLeaseOfACpuDeviceHasItsOwnCoresAlsoAfterAResize) {
  const std::vector<Core> cores = open_hardware({.gpus = 0, .opencl = 0}).machine.cores;
  if (!device_->info().uses_cores || cores.size() < 2) GTEST_SKIP() << "needs PoCL's CPU device and two cores";
  const std::array sets{CpuSet::of({cores[0].id}), CpuSet::of({cores[1].id})};
  const std::array leases{device_->make_core_lease(), device_->make_core_lease()};
  const std::array queues{device_->make_queue({.cores = leases[0].get()}),
                          device_->make_queue({.cores = leases[1].get()})};
  EXPECT_THAT([&] { queues[0]->begin_task({}); }, ThrowsMessage<ResourceError>(HasSubstr("'cpus'")));

  leases[0]->resize(sets[1]);
  EXPECT_EQ(cores_of_task(*queue_), sets[1]) << "the threads that no lease has keep off other cores";
  for (int round = 0; round < 10; ++round) {
    for (const int i : {0, 1}) leases[i]->resize(sets[(i + round) % 2]);
    for (const int i : {0, 1}) EXPECT_EQ(cores_of_task(*queues[i]), sets[(i + round) % 2]);
  }
  // The order holds from one sub-device to the next.
  auto& queue = dynamic_cast<OpenClQueue&>(*queues[0]);
  for (int round = 0; round < 21; ++round) {
    leases[0]->resize(round % 3 == 2 ? sets[0] | sets[1] : sets[round % 3]);
    queue.begin_task({});
    queue.launch(program_, "add", {.global = 1}, values_, 1);
    queue.launch(program_, "reverse", {.global = 4, .local = 4}, values_, LocalMemory{4 * sizeof(int)});
  }
  finish(queue);
  EXPECT_EQ(values(), (Ints{14, 3, 2, 12}));
}

/// Opens a device, and divides by zero in a kernel.
void use_opencl() {
  const auto device = open_device();
  if (!device) return;
  const auto queue = device->make_queue({});
  const Address place{device->allocate(sizeof(int))};
  const OpenClProgram program("__kernel void divide(__global int* out, int a, int b) { *out = a / b; }");
  dynamic_cast<OpenClQueue&>(*queue).launch(program, "divide", {.global = 1}, place, 7, 0);
  finish(*queue);
  device->release(place.base, sizeof(int));
}

[[gnu::no_sanitize("undefined")]] void divide_by_zero() {
  const volatile int seven = 7;
  const volatile int zero = 0;
  std::fprintf(stderr, "7 / 0 = %d", seven / zero);
#ifndef __x86_64__
  std::raise(SIGFPE);  // Other processors do not trap.
#endif
}

TEST(OpenClInAProgram, LeavesItsSignalHandlersAndItsDivisionAsTheyWere) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto program = [] {
    static std::atomic<int> handled = 0;
    for (const int number : {SIGUSR1, SIGTERM}) std::signal(number, [](int) { ++handled; });
    std::signal(SIGFPE, SIG_DFL);
    use_opencl();
    for (const int number : {SIGUSR1, SIGTERM, SIGUSR1}) std::raise(number);
    std::fprintf(stderr, "handled %d", handled.load());
    divide_by_zero();
  };
  EXPECT_EXIT(program(), ::testing::KilledBySignal(SIGFPE), "handled 3");
}

TEST_F(OpenCl, ABufferThatTheDeviceCouldNeverHoldIsRefusedWithTheLimit) {
  cl_ulong limit = 0;
  clGetDeviceInfo(queue().native_device(), CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof limit, &limit, nullptr);
  if (limit > device_->info().memory_bytes / 2) GTEST_SKIP() << "one buffer can take most of this device's memory";
  if (!device_->info().uses_cores) GTEST_SKIP() << "some drivers allow more than they promise";
  EXPECT_THAT([&] { allocate(limit + 1); }, ThrowsMessage<ResourceError>(HasSubstr(std::to_string(limit))));
}

TEST_F(OpenCl, AMarkCoversCommandsOnTheNativeQueue) {
  cl_event gate = clCreateUserEvent(queue().native_context(), nullptr);
  Ints sink(4);
  ASSERT_EQ(clEnqueueReadBuffer(queue().native(), static_cast<cl_mem>(values_.base), CL_FALSE, 0, 4 * sizeof(int),
                                sink.data(), 1, &gate, nullptr),
            CL_SUCCESS);
  const Mark mark = queue_->mark();
  EXPECT_LT(queue_->reached(), mark);
  clSetUserEventStatus(gate, CL_COMPLETE);
  finish(*queue_);
  clReleaseEvent(gate);
  EXPECT_EQ(sink, (Ints{1, 2, 3, 4}));
}

TEST_F(OpenCl, AFailedCommandIsAnErrorAtEachLookAndTheQueueStillEnds) {
  cl_event gate = clCreateUserEvent(queue().native_context(), nullptr);
  cl_event barrier = nullptr;  // PoCL 3.1 aborts if a command fails whose event nobody holds.
  ASSERT_EQ(clEnqueueBarrierWithWaitList(queue().native(), 1, &gate, &barrier), CL_SUCCESS);
  queue().launch(program_, "add", {.global = 4}, values_, 1);
  const Mark mark = queue_->mark();
  EXPECT_LT(queue_->reached(), mark);
  clSetUserEventStatus(gate, CL_OUT_OF_RESOURCES);
  EXPECT_THAT([&] { finish(*queue_); }, ThrowsMessage<DeviceError>(HasSubstr("OpenCL failed to")));
  EXPECT_THROW((void)queue_->reached(), DeviceError);
  queue_.reset();
  clReleaseEvent(barrier);
  clReleaseEvent(gate);
}

}  // namespace
}  // namespace smlease::testing
