// Confines a kernel to SMs 8 to 31 with the partition library alone, and checks where its blocks ran.
#include <smlease/partition/cuda/kernel.cuh>
#include <smlease/partition/cuda/lane.hpp>

#include <algorithm>
#include <cstdio>

namespace sl = smlease;

__global__ void record_sm(SMLEASE_KERNEL_ARGS, int* sm_ids) {
  SMLEASE_BEGIN
  if (threadIdx.x != 0) return;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm_ids[blockIdx.x]));
  SMLEASE_END
}

int main() {
  constexpr int kBlocks = 100'000;
  constexpr int kSkipped = 77;
  if (sl::Gpu::count() == 0) return std::puts("this example needs a GPU"), kSkipped;

  sl::Gpu gpu;
  if (gpu.sm_count() < 32) return std::puts("this example needs a GPU with 32 SMs"), kSkipped;
  sl::GpuLease lease(gpu, sl::SmSet::range(8, 32));
  sl::Lane lane(lease);

  int* sm_ids = nullptr;
  if (cudaMallocHost(&sm_ids, kBlocks * sizeof(int)) != cudaSuccess) return 1;
  std::fill_n(sm_ids, kBlocks, -1);

  lane.launch(record_sm, {.grid = kBlocks, .block = 256}, sm_ids);
  lane.wait();

  sl::SmSet used;
  for (int block = 0; block < kBlocks; ++block) used.insert(gpu.logical_sm(sm_ids[block]));
  std::printf("%d blocks ran on SMs %s of %s\n", kBlocks, used.to_string().c_str(), gpu.name().c_str());
  cudaFreeHost(sm_ids);
  return lease.sms().contains(used) ? 0 : 1;
}
