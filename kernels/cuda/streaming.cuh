// Kernels that memory holds back.
#pragma once

#include <smlease/kernels/cuda/launches.hpp>
#include <smlease/partition/cuda/kernel.cuh>

#include <type_traits>

namespace smlease::kernels::SMLEASE_VARIANT {

constexpr int kAxpyItems = 4;   // for each thread
constexpr int kFoldItems = 16;  // for each thread of a reduction or histogram
constexpr int kStencilRows = 4;
constexpr int kRowThreads = 8;  // that share a sparse row

template <class T>
__global__ void fill(SMLEASE_KERNEL_ARGS, Noise noise, float scale, T* data, std::size_t size) {
  SMLEASE_BEGIN
  for (int item = 0; item < kFoldItems; ++item) {
    const std::size_t i = (std::size_t{blockIdx.x} * kFoldItems + item) * kThreads + threadIdx.x;
    if (i >= size) return;
    if constexpr (std::is_same_v<T, Bf16>) {
      data[i].bits = __float_as_uint(scale * noise(i)) >> 16;
    } else {
      data[i] = scale * noise(i);
    }
  }
  SMLEASE_END
}

__global__ void axpy(SMLEASE_KERNEL_ARGS, const float* x, Sink y) {
  SMLEASE_BEGIN
  const std::size_t first = (blockIdx.x * kThreads + threadIdx.x) * kAxpyItems;
  if (first + kAxpyItems <= y.size && y.first % kAxpyItems == 0) {
    const float4 in = *reinterpret_cast<const float4*>(x + y.first + first);
    float4& out = *reinterpret_cast<float4*>(y.data + first);
    const float4 old = out;
    out = {old.x + y.step * in.x, old.y + y.step * in.y, old.z + y.step * in.z, old.w + y.step * in.w};
  } else {
    for (std::size_t i = first; i < first + kAxpyItems && i < y.size; ++i) y.data[i] += y.step * x[y.first + i];
  }
  SMLEASE_END
}

/// The sink holds whole rows. Blocks go along the rows first, in a grid of one dimension, which may be the longer.
__global__ void stencil(SMLEASE_KERNEL_ARGS, const float* grid, std::uint32_t n, std::uint32_t first_row,
                        std::uint32_t rows, float step, float* y) {
  SMLEASE_BEGIN
  const std::uint32_t across = (n + kThreads - 1) / kThreads;
  const std::uint32_t column = blockIdx.x % across * kThreads + threadIdx.x;
  const std::uint32_t top = blockIdx.x / across * kStencilRows;
  if (column >= n) return;
  const auto cell = [&](std::size_t i) { return __ldg(grid + i); };
  float next[kStencilRows];
  for (int r = 0; r < kStencilRows; ++r) {
    if (top + r >= rows) continue;
    next[r] = y[std::size_t{top + r} * n + column] + step * laplacian(cell, n, first_row + top + r, column);
  }
  for (int r = 0; r < kStencilRows; ++r) {
    if (top + r < rows) y[std::size_t{top + r} * n + column] = next[r];
  }
  SMLEASE_END
}

__global__ void spmv(SMLEASE_KERNEL_ARGS, SparseRows matrix, const float* x, Sink y) {
  SMLEASE_BEGIN
  const std::size_t i = (blockIdx.x * kThreads + threadIdx.x) / kRowThreads;
  const unsigned lane = threadIdx.x % kRowThreads;
  float sum = 0;
  if (i < y.size) {
    const std::size_t end = matrix.starts[y.first + i + 1];
    for (std::size_t e = matrix.starts[y.first + i] + lane; e < end; e += kRowThreads) {
      sum += matrix.values[e] * x[matrix.columns[e]];
    }
  }
  for (int gap = kRowThreads / 2; gap > 0; gap /= 2) sum += __shfl_xor_sync(~0U, sum, gap);
  if (i < y.size && lane == 0) y.data[i] += y.step * sum;
  SMLEASE_END
}

__global__ void reduce(SMLEASE_KERNEL_ARGS, const float* x, std::size_t size, float step, float* total) {
  SMLEASE_BEGIN
  __shared__ float warps[kThreads / 32];
  float sum = 0;
  for (int item = 0; item < kFoldItems; ++item) {
    const std::size_t i = (std::size_t{blockIdx.x} * kFoldItems + item) * kThreads + threadIdx.x;
    sum += i < size ? x[i] : 0;
  }
  for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_xor_sync(~0U, sum, gap);
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (unsigned warp = 1; warp < kThreads / 32; ++warp) sum += warps[warp];
  atomicAdd(total, step * sum);
  SMLEASE_END
}

__global__ void __maxnreg__(32)
    histogram(SMLEASE_KERNEL_ARGS, const float* x, std::size_t size, float step, float* bins) {
  SMLEASE_BEGIN
  static_assert(kNoiseLevels == kThreads);
  __shared__ unsigned counts[kNoiseLevels];
  counts[threadIdx.x] = 0;
  __syncthreads();
  for (int item = 0; item < kFoldItems; ++item) {
    const std::size_t i = (std::size_t{blockIdx.x} * kFoldItems + item) * kThreads + threadIdx.x;
    if (i < size) atomicAdd(&counts[noise_level(__ldg(x + i))], 1);
  }
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], step * counts[threadIdx.x]);
  SMLEASE_END
}

}  // namespace smlease::kernels::SMLEASE_VARIANT
