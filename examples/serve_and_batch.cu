// A service lends its SMs to a batch job, whose own lease then shrinks under its running tasks.
#include <smlease/partition/cuda/kernel.cuh>
#include <smlease/smlease.hpp>

#include <algorithm>
#include <cstdio>
#include <vector>

namespace sl = smlease;

__global__ void saxpy(SMLEASE_KERNEL_ARGS, std::size_t n, float a, const float* x, float* y) {
  SMLEASE_BEGIN
  const std::size_t i = blockIdx.x * std::size_t{blockDim.x} + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
  SMLEASE_END
}

void axpy_cuda(sl::CudaTask& t, float a, sl::VectorView<const float> x, sl::VectorView<float> y) {
  t.launch(saxpy, {.grid = (x.size() + 255) / 256, .block = 256}, x.size(), a, x.data(), y.data());
}
void axpy_cpu(sl::CpuTask&, float a, sl::VectorView<const float> x, sl::VectorView<float> y) {
  for (std::size_t i = 0; i < x.size(); ++i) y[i] += a * x[i];
}

int main() {
  const sl::Runtime runtime;
  const sl::Machine& machine = runtime.machine();
  if (machine.gpus.empty() || machine.gpus[0].sm_count < 48 || machine.cores.size() < 3) {
    std::puts("This example needs 3 cores and a GPU with 48 SMs.");
    return 77;
  }
  const std::vector xs(1 << 24, 1.0F);
  std::vector ys(xs.size(), 0.0F);

  const sl::Context serve = runtime.context({.name = "serve", .cpus = 1, .sms = 32, .lends = true});
  const sl::Context batch = runtime.context({.name = "batch", .cpus = 2, .sms = 16, .borrows = true});

  const sl::Codelet axpy{"axpy", sl::on_cuda(axpy_cuda), sl::on_cpu(axpy_cpu)};
  const auto x = runtime.vector(std::span{xs});
  const auto y = runtime.vector(std::span{ys});
  for (int i = 0; i < 100; ++i) batch.submit(axpy, 3.0F, sl::read(x), sl::read_write(y));
  batch.resize({.sms = 12});
  batch.wait();

  return std::ranges::count(sl::acquire(sl::read(y)), 300.0F) == std::ssize(ys) ? 0 : 1;
}
