#include "jobs.hpp"

#include "kernels.hpp"

#include <smlease/common/error.hpp>

#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

namespace lending {
namespace {

constexpr int kWidth = 4096;
constexpr std::size_t kSquare = std::size_t{kWidth} * kWidth;

template <class T>
std::shared_ptr<T> allocate(std::size_t count, int byte = 0) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)));
  check(cudaMemset(memory, byte, count * sizeof(T)));
  check(cudaDeviceSynchronize());
  return {static_cast<T*>(memory), cudaFree};
}

template <class T>
std::vector<T> download(const T* memory, std::size_t count) {
  std::vector<T> values(count);
  check(cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDeviceToHost));
  return values;
}

// Each launch adds `step` to every one of the `count` counters.
template <class Work>
Job kernel_job(std::string name, const Work& work, int launches, const std::shared_ptr<unsigned>& counters,
               std::size_t count, unsigned step) {
  const auto expected = std::make_shared<unsigned>(0);
  const auto repeat = [=](auto launch) {
    for (int i = 0; i < launches; ++i, *expected += step) launch();
  };
  return {std::move(name), [=](smlease::CudaTask& t) { repeat([&] { t.cuda().launch(marked::call(work)); }); },
          [=](const BareStream& s) { repeat([&] { s.gpu.launch(untransformed::call(work), s.stream); }); },
          [=] { return std::ranges::count(download(counters.get(), count), *expected) == std::ptrdiff_t(count); }};
}

Job arithmetic_job(std::string name, const smlease::Gpu& gpu, Arithmetic work, int waves, int launches) {
  work.blocks = gpu.sm_count() * 4 * waves;
  const auto runs = allocate<unsigned>(work.blocks);
  work.runs = runs.get();
  return kernel_job(std::move(name), work, launches, runs, work.blocks, 1);
}

Job cublas_job(std::string name, const smlease::Gpu& gpu, int layers, int rows) {
  const std::size_t size = std::size_t{kWidth} * rows;
  const auto weights = allocate<__nv_bfloat16>(layers * kSquare);
  const auto activations = allocate<__nv_bfloat16>(3 * size);  // The input, and two that take turns.
  gpu.launch(untransformed::randomise(weights.get(), layers * kSquare, kWidth), nullptr);
  gpu.launch(untransformed::randomise(activations.get(), size, 1), nullptr);
  check(cudaDeviceSynchronize());
  const auto input_of = [=](int layer) { return activations.get() + (layer == 0 ? 0 : 1 + layer % 2) * size; };

  const auto enqueue = [=](cublasHandle_t cublas) {
    const float one = 1;
    const float zero = 0;
    for (int layer = 0; layer < layers; ++layer) {
      check(cublasGemmEx(cublas, CUBLAS_OP_T, CUBLAS_OP_N, kWidth, rows, kWidth, &one, weights.get() + layer * kSquare,
                         CUDA_R_16BF, kWidth, input_of(layer), CUDA_R_16BF, kWidth, &zero, input_of(layer + 1),
                         CUDA_R_16BF, kWidth, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    }
  };
  // Checks samples of the last layer against its input, and clears it for the next check.
  const auto is_right = [=] {
    bool right = true;
    for (std::size_t sample = 0; sample < 16; ++sample) {
      const std::size_t unit = sample * 251;
      const std::size_t row = sample * 31;
      const auto w = download(weights.get() + (layers - 1) * kSquare + unit * kWidth, kWidth);
      const auto x = download(input_of(layers - 1) + row * kWidth, kWidth);
      float sum = 0;
      for (int k = 0; k < kWidth; ++k) sum += static_cast<float>(w[k]) * static_cast<float>(x[k]);
      const auto y = static_cast<float>(download(input_of(layers) + row * kWidth + unit, 1)[0]);
      right &= y != 0 && std::abs(y - sum) <= 0.02F * (1 + std::abs(sum));
    }
    check(cudaMemset(input_of(layers), 0, size * sizeof(__nv_bfloat16)));
    check(cudaDeviceSynchronize());
    return right;
  };
  return {std::move(name), [=](smlease::CudaTask& t) { enqueue(t.cublas()); },
          [=](const BareStream& s) { enqueue(s.cublas); }, is_right};
}

}  // namespace

void check(int status) {
  if (status != 0) throw smlease::DeviceError(fmt::format("a CUDA call failed with status {}", status));
}

Job cublas_service(const smlease::Gpu& gpu, int layers) { return cublas_job("cuBLAS", gpu, layers, 512); }

Job marked_service(const smlease::Gpu& gpu, int layers) {
  return arithmetic_job("marked", gpu, {.rounds = 2}, 5, layers);
}

Job arithmetic_batch(const smlease::Gpu& gpu, int block_us, bool yields) {
  return arithmetic_job(fmt::format("{} us blocks", block_us), gpu, {.rounds = block_us / 2, .yields = yields},
                        std::max(20, 3000 / block_us), 1);
}

Job memory_batch() {
  constexpr std::size_t kSize = std::size_t{1} << 27;
  const auto x = allocate<unsigned>(kSize, 1);
  const auto y = allocate<unsigned>(kSize);
  // The last sixteenth is checked.
  const std::shared_ptr<unsigned> tail(y, y.get() + kSize / 16 * 15);
  Job job = kernel_job("memory-bound", Add{kSize, x.get(), y.get()}, 1, tail, kSize / 16, 0x01010101);
  job.is_right = [x, is_right = job.is_right] { return is_right(); };
  return job;
}

Job cublas_batch(const smlease::Gpu& gpu) { return cublas_job("50 us cuBLAS", gpu, 1, 1024); }

}  // namespace lending
