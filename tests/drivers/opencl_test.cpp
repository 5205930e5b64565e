#include "drivers/contract.hpp"

#include <smlease/common/error.hpp>
#include <smlease/drivers/hardware.hpp>
#include <smlease/drivers/opencl/queue.hpp>

#include <CL/cl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>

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
