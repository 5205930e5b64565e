#include "kernels.hpp"

#include <smlease/partition/cuda/kernel.cuh>

#include <cuda_bf16.h>

#include <cmath>

namespace lending::SMLEASE_VARIANT {
namespace {

template <bool Yields>
__global__ void __launch_bounds__(kThreads, 4) arithmetic(SMLEASE_KERNEL_ARGS, int rounds, unsigned* runs) {
  SMLEASE_BEGIN
  constexpr int kValues = 32;
  float values[kValues];
  for (int i = 0; i < kValues; ++i) values[i] = static_cast<float>(threadIdx.x + blockIdx.x % 1024 + i);
  for (int round = 0; round < rounds; ++round) {
    if constexpr (Yields) SMLEASE_YIELD;
#pragma unroll
    for (int k = 0; k < 16; ++k) {
      for (float& value : values) value = value * 0.999F + 0.5F;
    }
  }
  float sum = 0;
  for (const float value : values) sum += value;
  if (threadIdx.x == 0 || sum < 0) runs[blockIdx.x] += 1;  // The sum is positive, which the compiler cannot know.
  SMLEASE_END
}

__global__ void add(SMLEASE_KERNEL_ARGS, const uint4* x, uint4* y) {
  SMLEASE_BEGIN
  const std::size_t i = blockIdx.x * std::size_t{kThreads} + threadIdx.x;
  const uint4 a = x[i];
  const uint4 b = y[i];
  y[i] = {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
  SMLEASE_END
}

__global__ void noise(SMLEASE_KERNEL_ARGS, __nv_bfloat16* numbers, float scale) {
  SMLEASE_BEGIN
  const unsigned i = blockIdx.x * kThreads + threadIdx.x;
  unsigned hash = i * 0x9E3779B1U;
  hash = (hash ^ hash >> 15) * 0x85EBCA77U;
  hash = (hash ^ hash >> 13) * 0xC2B2AE3DU;
  numbers[i] = (static_cast<float>(hash >> 8) / (1 << 24) - 0.5F) * scale;
  SMLEASE_END
}

}  // namespace

smlease::KernelCall call(const Arithmetic& work) {
  return smlease::bind(work.yields ? arithmetic<true> : arithmetic<false>, {.grid = work.blocks, .block = kThreads},
                       work.rounds, work.runs);
}

smlease::KernelCall call(const Add& work) {
  return smlease::bind(add, {.grid = work.size / 4 / kThreads, .block = kThreads},
                       reinterpret_cast<const uint4*>(work.x), reinterpret_cast<uint4*>(work.y));
}

smlease::KernelCall randomise(void* numbers, std::size_t count, int width) {
  return smlease::bind(noise, {.grid = count / kThreads, .block = kThreads}, static_cast<__nv_bfloat16*>(numbers),
                       std::sqrt(12.0F / static_cast<float>(width)));
}

}  // namespace lending::SMLEASE_VARIANT
