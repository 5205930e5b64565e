// Kernels that press on one resource, and the probe that shows where blocks run.
#pragma once

#include <smlease/kernels/cuda/launches.hpp>
#include <smlease/partition/cuda/kernel.cuh>

namespace smlease::kernels::SMLEASE_VARIANT {

constexpr std::uint32_t kRoundsBetweenYields = 12;
constexpr long long kProbeCycles = 20'000;

__global__ void gather_sums(SMLEASE_KERNEL_ARGS, const float* x, std::size_t size, std::uint32_t reads, Sink y) {
  SMLEASE_BEGIN
  const std::size_t i = blockIdx.x * kThreads + threadIdx.x;
  const auto past_l1 = [&](std::size_t at) { return __ldcg(x + at); };
  if (i < y.size) y.data[i] += y.step * gather(past_l1, size, reads, y.first + i);
  SMLEASE_END
}

template <bool kYields>
__global__ void __launch_bounds__(kThreads, 4)
    arithmetic(SMLEASE_KERNEL_ARGS, const float* x, std::uint32_t rounds, Sink y) {
  SMLEASE_BEGIN
  const std::size_t i = blockIdx.x * kThreads + threadIdx.x;
  const float input = i < y.size ? x[y.first + i] : 0;
  Chains chains;
  for (std::uint32_t left = rounds; left > 0;) {
    if (kYields) SMLEASE_YIELD;
    const std::uint32_t stretch = min(left, kRoundsBetweenYields);
    for (std::uint32_t round = 0; round < stretch; ++round) chains.advance(input);
    left -= stretch;
  }
  if (i < y.size) y.data[i] += y.step * chains.sum();
  SMLEASE_END
}

__global__ void probe(SMLEASE_KERNEL_ARGS, float* seen, std::size_t size) {
  SMLEASE_BEGIN
  unsigned sm = 0;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  if (threadIdx.x == 0 && sm < size) seen[sm] = 1;
  for (const long long start = clock64(); clock64() - start < kProbeCycles;) {
  }
  SMLEASE_END
}

}  // namespace smlease::kernels::SMLEASE_VARIANT
