// Linked statically, with per-thread default streams. It works and answers once, and again for each line of input.
#include <cooperative_groups.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int kValues = 1 << 22;
constexpr int kBlock = 1024;
constexpr int kMostSms = 256;

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
  std::exit(1);
}

__global__ void mix(unsigned* values, unsigned salt, int* seen) {
  int sm = 0;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  seen[sm] = 1;
  unsigned& value = values[blockIdx.x * kBlock + threadIdx.x];
  value = 31 * value + salt + threadIdx.x;
}

__global__ void scale_then_add_last(unsigned* values) {
  const auto grid = cooperative_groups::this_grid();
  for (auto i = grid.thread_rank(); i < kValues; i += grid.size()) values[i] *= 3;
  grid.sync();
  if (grid.thread_rank() == 0) values[0] += values[kValues - 1];
}

class Program {
 public:
  Program() {
    check(cudaDeviceGetAttribute(&told_, cudaDevAttrMultiProcessorCount, 0));
    check(cudaMalloc(&values_, kValues * sizeof *values_));
    check(cudaMalloc(&seen_, kMostSms * sizeof *seen_));
    check(cudaStreamCreate(&blocking_));
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    for (unsigned i = 0; i < 40; ++i) launch(cudaStreamPerThread, i);
    check(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    check(cudaGraphInstantiate(&graph_, graph));
  }

  // Only the implicit order with the legacy stream keeps these in one line.
  void work() {
    check(cudaMemsetAsync(values_, 0, kValues * sizeof *values_, cudaStreamLegacy));
    check(cudaMemsetAsync(seen_, 0, kMostSms * sizeof *seen_, cudaStreamLegacy));
    for (unsigned round = 0; round < 20; ++round) {
      std::thread([&] { launch(cudaStreamPerThread, round); }).join();
      launch(cudaStreamLegacy, 1);
      launch(blocking_, 2);
      launch(cudaStreamLegacy, 3);
      check(cudaGraphLaunch(graph_, cudaStreamPerThread));
      void* argument = &values_;
      check(cudaLaunchCooperativeKernel(scale_then_add_last, 2 * told_, kBlock / 2, &argument));
      launch(cudaStreamLegacy, 4);
    }
    std::vector<unsigned> values(kValues);
    std::vector<int> seen(kMostSms);
    check(cudaMemcpy(values.data(), values_, kValues * sizeof *values_, cudaMemcpyDeviceToHost));
    check(cudaMemcpy(seen.data(), seen_, kMostSms * sizeof *seen_, cudaMemcpyDeviceToHost));
    std::printf(R"({"results": [%u], "sms": %d, "told": %d})"
                "\n",
                std::reduce(values.begin(), values.end()), std::reduce(seen.begin(), seen.end()), told_);
    std::fflush(stdout);
  }

 private:
  void launch(cudaStream_t stream, unsigned salt) {
    mix<<<kValues / kBlock, kBlock, 0, stream>>>(values_, salt, seen_);
    check(cudaGetLastError());
  }

  int told_ = 0;
  unsigned* values_ = nullptr;
  int* seen_ = nullptr;
  cudaStream_t blocking_ = nullptr;
  cudaGraphExec_t graph_ = nullptr;
};

}  // namespace

int main() {
  if (int gpus = 0; cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) return 77;
  Program program;
  program.work();
  for (std::string line; std::getline(std::cin, line);) program.work();
  check(cudaDeviceReset());
}
