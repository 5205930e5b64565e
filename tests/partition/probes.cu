#include "count_start.cuh"
#include "probes.hpp"

#include <smlease/partition/cuda/kernel.cuh>

namespace probes {
namespace {

using smlease::bind;
using smlease::detail::sm_id;

__device__ void spin(unsigned cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

__device__ void record_block(unsigned block, unsigned cycles, unsigned* runs, unsigned* sm_ids) {
  spin(cycles);
  if (threadIdx.x != 0) return;
  atomicAdd(&runs[block], 1);
  sm_ids[block] = sm_id();
}

__device__ void stay(unsigned* arrived, const volatile unsigned* release) {
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    while (*release == 0) __nanosleep(20'000);
  }
  __syncthreads();
}

__global__ void record_kernel(SMLEASE_KERNEL_ARGS, unsigned cycles, unsigned* runs, unsigned* sm_ids) {
  SMLEASE_BEGIN
  record_block(blockIdx.x, cycles, runs, sm_ids);
  SMLEASE_END
}

__global__ void native_record_kernel(unsigned* runs, unsigned* sm_ids) {
  record_block(blockIdx.x, 20'000, runs, sm_ids);
}

__global__ void hold_kernel(SMLEASE_KERNEL_ARGS, unsigned* arrived, const volatile unsigned* release) {
  SMLEASE_BEGIN
  stay(arrived, release);
  SMLEASE_END
}

__global__ void squat_kernel(unsigned* arrived, const volatile unsigned* release) { stay(arrived, release); }

__global__ void update_kernel(SMLEASE_KERNEL_ARGS, Step step) {
  SMLEASE_BEGIN
  // Host memory answers too slowly for every block to ask.
  const bool asks = threadIdx.x == 0 && (blockIdx.x + step.number) % 16 == 0;
  if (asks && step.forbidden[sm_id()] != 0) count_start(step.trespasses);
  unsigned& value = step.values[(blockIdx.x + 31 * step.number) % gridDim.x * blockDim.x + threadIdx.x];
  const unsigned before = value;
  constexpr unsigned kBetweenYields = 2000;
  for (unsigned spent = 0; spent < step.cycles; spent += kBetweenYields) {
    spin(kBetweenYields);
    if (step.yields) SMLEASE_YIELD;
  }
  value = 3 * before + step.number;
  SMLEASE_END
}

__global__ void relay_kernel(SMLEASE_KERNEL_ARGS, const unsigned* from, unsigned* to) {
  SMLEASE_BEGIN
  to[blockIdx.x * kThreads + threadIdx.x] = __ldg(&from[(blockIdx.x + 7) % gridDim.x * kThreads + threadIdx.x]) + 1;
  SMLEASE_END
}

// The guard knows a kernel's parameters only from its mangled name.
extern "C" __global__ void without_begin_kernel(SMLEASE_KERNEL_ARGS) {}

__global__ void trap_kernel(SMLEASE_KERNEL_ARGS) {
  SMLEASE_BEGIN
  __trap();
  SMLEASE_END
}

__global__ void wait_for_all_kernel(SMLEASE_KERNEL_ARGS, unsigned* arrived) {
  SMLEASE_BEGIN
  if (threadIdx.x != 0) return;
  atomicAdd(arrived, 1);
  while (atomicAdd(arrived, 0) < gridDim.x) __nanosleep(1000);
  SMLEASE_END
}

__device__ void foreign_barrier() { __syncthreads(); }

__global__ void foreign_barrier_kernel(SMLEASE_KERNEL_ARGS, unsigned* out) {
  SMLEASE_BEGIN
  const volatile unsigned hidden_from_the_guard[] = {threadIdx.x, 0};
  if (hidden_from_the_guard[out[0] / 2] >= 64) return;
  foreign_barrier();
  out[threadIdx.x] = 1;
  SMLEASE_END
}

}  // namespace

smlease::KernelCall record(int blocks, unsigned cycles, unsigned* runs, unsigned* sm_ids) {
  return bind(record_kernel, {.grid = blocks, .block = kThreads}, cycles, runs, sm_ids);
}

smlease::KernelCall hold(int blocks, unsigned* arrived, const volatile unsigned* release) {
  return bind(hold_kernel, {.grid = blocks, .block = kThreads}, arrived, release);
}

void squat(int blocks, CUstream_st* stream, unsigned* arrived, const volatile unsigned* release) {
  squat_kernel<<<blocks, kThreads, 0, stream>>>(arrived, release);
}

void record_natively(int blocks, CUstream_st* stream, unsigned* runs, unsigned* sm_ids) {
  native_record_kernel<<<blocks, kThreads, 0, stream>>>(runs, sm_ids);
}

smlease::KernelCall update(const Step& step) {
  return bind(update_kernel, {.grid = step.blocks, .block = kThreads}, step);
}

smlease::KernelCall relay(int blocks, const unsigned* from, unsigned* to) {
  return bind(relay_kernel, {.grid = blocks, .block = kThreads}, from, to);
}

smlease::KernelCall without_begin() { return bind(without_begin_kernel, {}); }

smlease::KernelCall trap() { return bind(trap_kernel, {.grid = 1, .block = kThreads}); }

smlease::KernelCall wait_for_all_blocks(int blocks, unsigned* arrived) {
  return bind(wait_for_all_kernel, {.grid = blocks, .block = kThreads}, arrived);
}

smlease::KernelCall return_before_foreign_barrier(unsigned* out) {
  return bind(foreign_barrier_kernel, {.grid = 4, .block = kThreads}, out);
}

}  // namespace probes
