#include "drivers/cuda_kernels.hpp"

#include <smlease/partition/cuda/kernel.cuh>

namespace smlease::testing {
namespace {

constexpr int kBlock = 128;

int blocks(const Step& step) { return (step.count + kBlock - 1) / kBlock; }

__device__ void idle(long long cycles) {
  for (const long long end = clock64() + cycles; clock64() < end;) {
  }
}

__device__ void take_step(const Step& step, unsigned block) {
  idle(step.idle_cycles);
  const unsigned i = block * kBlock + threadIdx.x;
  if (i < step.count) step.values[i] = 3 * step.values[i] + step.term;
}

}  // namespace

namespace SMLEASE_VARIANT {

__global__ void step_kernel(SMLEASE_KERNEL_ARGS, Step step) {
  SMLEASE_BEGIN
  take_step(step, blockIdx.x);
  SMLEASE_END
}

KernelCall call(const Step& step) { return bind(step_kernel, {.grid = blocks(step), .block = kBlock}, step); }

}  // namespace SMLEASE_VARIANT

#ifdef SMLEASE_UNTRANSFORMED

__global__ void plain_step(Step step) { take_step(step, blockIdx.x); }

__global__ void census(std::uint32_t* seen) {
  unsigned sm = 0;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  seen[sm] = 1;
  idle(20'000);
}

__global__ void wait_for(const volatile int* gate) {
  for (const long long end = clock64() + 4'000'000'000; *gate == 0 && clock64() < end;) idle(2000);
}

void launch_step(const Step& step, cudaStream_t stream) { plain_step<<<blocks(step), kBlock, 0, stream>>>(step); }
void launch_census(std::uint32_t* seen, cudaStream_t stream) { census<<<2000, 1024, 0, stream>>>(seen); }
void launch_wait(const int* gate, cudaStream_t stream) { wait_for<<<1, 1, 0, stream>>>(gate); }

#endif

}  // namespace smlease::testing
