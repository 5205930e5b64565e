#include "support/device_cases.hpp"

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include <stdexcept>

namespace bench {
namespace {

// The one that smlease takes, which leaves NVIDIA's GPUs to CUDA.
cl::Device first_device() {
  constexpr cl_uint kNvidia = 0x10DE;
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  for (const cl::Platform& platform : platforms) {
    std::vector<cl::Device> devices;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
    for (const cl::Device& device : devices) {
      if (device.getInfo<CL_DEVICE_VENDOR_ID>() != kNvidia) return device;
    }
  }
  throw std::runtime_error("there is no OpenCL device");
}

/// One in-order queue.
class BareOpenCl final : public Counters {
 public:
  explicit BareOpenCl(const Request& /*request*/) {
    const cl::Program program(context_, kOpenClSource);
    program.build();
    kernel_ = cl::Kernel(program, "increment");
    unsigned zero = 0;
    for (std::size_t i = 0; i < kCount; ++i) buffers_.emplace_back(context_, CL_MEM_COPY_HOST_PTR, sizeof zero, &zero);
  }

  void increment(std::size_t counter) override {
    kernel_.setArg(0, buffers_[counter]);
    queue_.enqueueNDRangeKernel(kernel_, cl::NullRange, 1);
  }
  void wait() override { queue_.finish(); }
  std::vector<unsigned> read() override {
    std::vector<unsigned> values(kCount);
    for (std::size_t i = 0; i < kCount; ++i)
      queue_.enqueueReadBuffer(buffers_[i], CL_TRUE, 0, sizeof(unsigned), &values[i]);
    return values;
  }

 private:
  cl::Context context_{first_device()};
  cl::CommandQueue queue_{context_};
  cl::Kernel kernel_;
  std::vector<cl::Buffer> buffers_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::serve(argc, argv, bench::device_cases<bench::BareOpenCl>("opencl")); }
