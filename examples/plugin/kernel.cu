#include <smlease/partition/cuda/kernel.cuh>
#include <smlease/partition/kernel_call.hpp>

namespace SMLEASE_VARIANT {  // `marked`, and `untransformed` for the baselines

__global__ void tick(SMLEASE_KERNEL_ARGS, unsigned* counters, std::size_t n) {
  SMLEASE_BEGIN
  if (const std::size_t i = blockIdx.x * 256UL + threadIdx.x; i < n) ++counters[i];
  SMLEASE_END
}

smlease::KernelCall bind_tick(unsigned* counters, std::size_t n) {
  return smlease::bind(tick, {.grid = (n + 255) / 256, .block = 256}, counters, n);
}

}  // namespace SMLEASE_VARIANT
