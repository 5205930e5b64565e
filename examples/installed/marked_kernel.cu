#include <smlease/partition/cuda/kernel.cuh>
#include <smlease/partition/cuda/lane.hpp>

__managed__ unsigned blocks_run = 0;

__global__ void count(SMLEASE_KERNEL_ARGS) {
  SMLEASE_BEGIN
  atomicAdd(&blocks_run, 1);
  SMLEASE_END
}

int main() {
  if (smlease::Gpu::count() == 0) return 0;
  smlease::Gpu gpu;
  smlease::GpuLease lease(gpu, smlease::SmSet::range(0, 1));
  smlease::Lane lane(lease);
  lane.launch(count, {.grid = 100, .block = 1});
  lane.wait();
  return blocks_run == 100 ? 0 : 1;
}
