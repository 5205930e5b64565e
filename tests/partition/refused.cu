// Each macro selects one thing that must not build, or that builds without workers.
#include <smlease/partition/cuda/kernel.cuh>
#include <smlease/partition/kernel_call.hpp>

#if defined(GRID_SYNC)
#include <cooperative_groups.h>
#endif

__device__ unsigned inlined_helper() { return blockIdx.x; }
__device__ __noinline__ unsigned called_helper() { return gridDim.y; }
__device__ unsigned harmless_helper() { return threadIdx.x; }
__device__ unsigned (*helpers[])() = {called_helper, harmless_helper};
__device__ unsigned helper_elsewhere();

/// Not marked, so it may do as it likes.
__global__ void native(unsigned* out) { *out = inlined_helper() + called_helper(); }

#if defined(CLUSTER)
__cluster_dims__(2, 1, 1)
#endif
    __global__ void kernel(SMLEASE_KERNEL_ARGS, unsigned* out) {
  SMLEASE_BEGIN
  out[blockIdx.x] = harmless_helper();
  __syncthreads();
#if defined(INLINED_BLOCK_INDEX)
  out[1] = inlined_helper();
#elif defined(FUNCTION_POINTER)
  out[1] = helpers[out[2]]();
#elif defined(SEPARATE_FUNCTION)
  out[1] = helper_elsewhere();
#elif defined(GRID_SYNC)
  cooperative_groups::this_grid().sync();
#elif defined(CHILD_LAUNCH)
  native<<<1, 1>>>(out);
#elif defined(EXIT)
  if (out[1] == 0) asm volatile("exit;");
#elif defined(NAMED_BARRIER)
  asm volatile("bar.sync 1, 64;");
#elif defined(YIELD_AFTER_WRITE)
  SMLEASE_YIELD;
#elif defined(NESTED_YIELD)
  [&] { SMLEASE_YIELD; }();
#endif
  SMLEASE_END
}

smlease::KernelCall call(unsigned* out, const unsigned* in) {
#if defined(ARGUMENT_COUNT)
  return smlease::bind(kernel, {}, out, in);
#elif defined(CONST_ARGUMENT)
  return smlease::bind(kernel, {}, in);
#elif defined(UNMARKED_COUNT)
  return smlease::bind(native, {});
#else
  return smlease::bind(kernel, {.grid = *in}, out);
#endif
}
