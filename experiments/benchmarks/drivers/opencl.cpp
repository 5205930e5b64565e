// The cost of a tiny task on each OpenCL device, beside a bare enqueue.
#include "stopwatch.hpp"

#include <smlease/drivers/hardware.hpp>
#include <smlease/drivers/opencl/queue.hpp>

#include <CL/cl.h>

namespace smlease::benchmarks {
namespace {

void measure(Device& device) {
  constexpr int kLaunches = 2000;
  const char* source = "__kernel void set(__global int* x, int value) { *x = value; }";
  const OpenClProgram program(source);
  const auto owner = device.make_queue({});
  auto& queue = dynamic_cast<OpenClQueue&>(*owner);
  const Address value = queue.scratch(sizeof(int));

  fmt::print("{}, {}\n", device.info().name, device.info().driver);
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
  for (const int tasks_per_mark : {1, 16}) {
    const auto ours = [&] {
      for (int i = 1; i <= kLaunches; ++i) {
        queue.begin_task({});
        queue.launch(program, "set", {.global = 1}, value, i);
        if (i % tasks_per_mark == 0) std::ignore = std::pair{queue.mark(), queue.reached()};
      }
      spin_until_done(queue);
    };
    compare(fmt::format("kernel, a mark and a poll every {}", tasks_per_mark), kLaunches, ours, bare);
  }
  clReleaseKernel(kernel);
  clReleaseProgram(bare_program);
}

}  // namespace
}  // namespace smlease::benchmarks

int main() {
  const smlease::Hardware hardware = smlease::open_hardware({.gpus = 0, .opencl_on_cuda_gpus = true});
  for (const auto& device : hardware.opencl) smlease::benchmarks::measure(*device);
}
