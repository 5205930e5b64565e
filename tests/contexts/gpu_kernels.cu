#include "gpu_kernels.hpp"
#include "partition/count_start.cuh"

#include <smlease/partition/cuda/kernel.cuh>

namespace gpu_kernels::SMLEASE_VARIANT {
namespace {

__global__ void update_in_place(SMLEASE_KERNEL_ARGS, Update update) {
  SMLEASE_BEGIN
  if (threadIdx.x == 0 && update.starts != nullptr) {
    unsigned sm = 0;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    if (update.forbidden == nullptr || update.forbidden[sm] != 0) count_start(&update.starts[sm]);
  }
  constexpr unsigned kSlice = 2000;
  for (unsigned spent = 0; spent < update.cycles; spent += kSlice) {
    for (const long long start = clock64(); clock64() - start < kSlice;) {
    }
    if (update.yields) SMLEASE_YIELD;
  }
  if (update.traps) __trap();
  unsigned& value = update.values[(blockIdx.x + update.number) % gridDim.x * kThreads + threadIdx.x];
  value = 3 * value + update.number;
  SMLEASE_END
}

}  // namespace

smlease::KernelCall call(const Update& update) {
  return smlease::bind(update_in_place, {.grid = update.blocks, .block = kThreads}, update);
}

}  // namespace gpu_kernels::SMLEASE_VARIANT
