// The cost of a tiny task on each OpenCL device, beside a bare enqueue.
#include "drivers/stopwatch.hpp"

#include <smlease/drivers/hardware.hpp>
#include <smlease/drivers/opencl/queue.hpp>

#include <CL/cl.h>

namespace smlease::testing {
namespace {

void measure(Device& device) {
  constexpr int kLaunches = 20'000;
  const char* source = "__kernel void set(__global int* x, int value) { *x = value; }";
  const OpenClProgram program(source);
  const auto owner = device.make_queue({});
  auto& queue = dynamic_cast<OpenClQueue&>(*owner);
  const Address value = queue.scratch(sizeof(int));

  cl_command_queue native = queue.native();
  cl_program bare_program = clCreateProgramWithSource(queue.native_context(), 1, &source, nullptr, nullptr);
  clBuildProgram(bare_program, 0, nullptr, "", nullptr, nullptr);
  cl_kernel kernel = clCreateKernel(bare_program, "set", nullptr);
  const auto bare = [&] {
    const std::size_t one = 1;
    for (int i = 0; i < kLaunches; ++i) {
      clSetKernelArg(kernel, 0, sizeof(void*), static_cast<const void*>(&value.base));
      clSetKernelArg(kernel, 1, sizeof i, &i);
      clEnqueueNDRangeKernel(native, kernel, 1, nullptr, &one, nullptr, 0, nullptr, nullptr);
    }
    clFinish(native);
  };
  const auto ours = [&] {
    for (int i = 0; i < kLaunches; ++i) {
      queue.begin_task({});
      queue.launch(program, "set", {.global = 1}, value, i);
      static_cast<void>(queue.mark());
    }
    spin_until_done(queue);
  };
  compare(device.info().driver + ": launch and mark", kLaunches, ours, bare);
  clReleaseKernel(kernel);
  clReleaseProgram(bare_program);
}

}  // namespace
}  // namespace smlease::testing

int main() {
  const smlease::Hardware hardware = smlease::open_hardware({.gpus = 0, .opencl_on_cuda_gpus = true});
  for (const auto& device : hardware.opencl) smlease::testing::measure(*device);
}
