#include "increment.hpp"

#include <smlease/partition/cuda/kernel.cuh>

namespace {

constexpr int kThreads = 128;

__global__ void marked(SMLEASE_KERNEL_ARGS, unsigned* counter) {
  SMLEASE_BEGIN
  if (threadIdx.x == 0) ++*counter;
  SMLEASE_END
}

__global__ void native(unsigned* counter) {
  if (threadIdx.x == 0) ++*counter;
}

}  // namespace

smlease::KernelCall marked_increment(unsigned* counter) { return smlease::bind(marked, {.block = kThreads}, counter); }
void launch_increment(unsigned* counter, cudaStream_t stream) { native<<<1, kThreads, 0, stream>>>(counter); }
