#include <smlease/partition/cuda/kernel.cuh>
#include <smlease/smlease.hpp>

#include <vector>

namespace sl = smlease;

__global__ void scale_kernel(SMLEASE_KERNEL_ARGS, std::size_t n, float a, float* x) {
  SMLEASE_BEGIN
  const std::size_t i = blockIdx.x * std::size_t{blockDim.x} + threadIdx.x;  // The body is unchanged CUDA.
  if (i < n) x[i] *= a;
  SMLEASE_END
}

void scale_cuda(sl::CudaTask& t, float a, sl::VectorView<float> x) {
  t.launch(scale_kernel, {.grid = (x.size() + 255) / 256, .block = 256}, x.size(), a, x.data());
}
void scale_cpu(sl::CpuTask&, float a, sl::VectorView<float> x) {
  for (float& value : x) value *= a;
}

int main() {
  const sl::Codelet scale{"scale", sl::on_cuda(scale_cuda), sl::on_cpu(scale_cpu)};
  std::vector values(1 << 20, 1.0F);

  const sl::Runtime runtime;
  const sl::Context serve = runtime.context({.cpus = sl::all, .sms = sl::all, .lends = true});
  const sl::Context batch = runtime.context({.borrows = true});  // Runs wherever `serve` is idle.

  const sl::Vector<float> x = runtime.vector(std::span{values});
  batch.submit(scale, 2.0F, sl::read_write(x));
  serve.submit(scale, 3.0F, sl::read_write(x));  // Follows the first task, and takes its lease back.
  return sl::acquire(sl::read(x))[0] == 6.0F ? 0 : 1;
}
