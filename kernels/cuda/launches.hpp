#pragma once

#include <smlease/kernels/formulas.hpp>
#include <smlease/partition/kernel_call.hpp>

#include <cstddef>
#include <cstdint>

namespace smlease::kernels {

/// Elements [first, first + size) of a workload's output, to which a kernel adds `step` times its result.
struct Sink {
  float* data = nullptr;  ///< Of element `first`.
  std::size_t first = 0;
  std::size_t size = 0;
  float step = 0;
};

struct SparseRows {
  const std::uint32_t* starts = nullptr;
  const std::uint32_t* columns = nullptr;
  const float* values = nullptr;
};

/// The built-in CUDA kernels in one of their two forms, with their grids, for code that a plain compiler builds.
struct Launches {
  KernelCall (*fill)(Noise noise, float scale, float* data, std::size_t size);
  KernelCall (*fill_bf16)(Noise noise, float scale, Bf16* data, std::size_t size);
  KernelCall (*gemm)(GemmShape shape, float step, const float* a, const float* b, float* c);
  KernelCall (*axpy)(const float* x, Sink y);
  KernelCall (*stencil)(const float* grid, std::size_t n, Sink y);
  KernelCall (*spmv)(SparseRows matrix, const float* x, Sink y);
  KernelCall (*reduce)(const float* x, std::size_t size, float step, float* sum);
  KernelCall (*histogram)(const float* x, std::size_t size, float step, float* bins);
  KernelCall (*gather)(const float* x, std::size_t size, std::uint32_t reads, Sink y);
  KernelCall (*arithmetic)(const float* x, std::uint32_t rounds, bool yields, Sink y);
  /// Sets the element of each hardware SM id on which one of its blocks runs.
  KernelCall (*probe)(int sm_count, float* seen, std::size_t size);
};

[[nodiscard]] const Launches& launches(bool native);

}  // namespace smlease::kernels
