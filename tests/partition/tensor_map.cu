// In a file of its own, since a tensor map among a kernel's parameters leaves all of a file's kernels without workers.
#include "probes.hpp"

#include <smlease/partition/cuda/kernel.cuh>

#include <cuda.h>

namespace probes {
namespace {

__global__ void store_kernel(SMLEASE_KERNEL_ARGS, const __grid_constant__ CUtensorMap map) {
  SMLEASE_BEGIN
#if __CUDA_ARCH__ >= 900
  __shared__ alignas(128) unsigned tile[kThreads];
  tile[threadIdx.x] = blockIdx.x * kThreads + threadIdx.x;
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (threadIdx.x != 0) return;
  asm volatile(
      "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {%1}], [%2];"
      "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::"l"(&map),
      "r"(blockIdx.x * kThreads), "r"(unsigned(__cvta_generic_to_shared(tile)))
      : "memory");
#endif
  SMLEASE_END
}

}  // namespace

smlease::KernelCall store_indices(int blocks, const CUtensorMap_st& map) {
  return smlease::bind(store_kernel, {.grid = blocks, .block = kThreads}, map);
}

}  // namespace probes
