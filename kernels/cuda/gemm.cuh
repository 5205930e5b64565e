#pragma once

#include <smlease/kernels/formulas.hpp>
#include <smlease/partition/cuda/kernel.cuh>

#include <cuda_pipeline_primitives.h>

namespace smlease::kernels::SMLEASE_VARIANT {

constexpr int kTile = 128;  // A block's square of C. A thread has four 4 by 4 patches of it, half a tile apart.
constexpr int kSlab = 16;   // The columns of A and B in shared memory at a time.

using Slab = float[kSlab][kTile];

/// Starts copying the slab at (row, column) of a matrix, with zeros beyond its edges, `kWidth` floats at a time.
template <int kWidth>
__device__ inline void fetch_slab(Slab& slab, const float* matrix, int rows, int columns, int row, int column) {
  constexpr int kAcross = kTile / kWidth;
  const int i = threadIdx.x % kAcross * kWidth;
#pragma unroll
  for (int pass = 0; pass < kSlab * kAcross / kThreads; ++pass) {
    const int j = threadIdx.x / kAcross + pass * (kThreads / kAcross);
    if (row + i < rows && column + j < columns) {
      __pipeline_memcpy_async(&slab[j][i], matrix + std::size_t(column + j) * rows + row + i, kWidth * sizeof(float));
    } else {
      for (int w = 0; w < kWidth; ++w) slab[j][i + w] = 0;
    }
  }
}

__device__ inline void load_patches(const float* line, float (&values)[8]) {
  reinterpret_cast<float4*>(values)[0] = *reinterpret_cast<const float4*>(line);
  reinterpret_cast<float4*>(values)[1] = *reinterpret_cast<const float4*>(line + kTile / 2);
}

/// Adds `step` times four sums to a column of C that has `room` elements left.
template <int kWidth>
__device__ inline void add_patch(float* c, int room, float step, const float* sums) {
  if (kWidth == 4 && room > 0) {
    const float4 old = *reinterpret_cast<float4*>(c);
    *reinterpret_cast<float4*>(c) = {old.x + step * sums[0], old.y + step * sums[1], old.z + step * sums[2],
                                     old.w + step * sums[3]};
    return;
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (i < room) c[i] += step * sums[i];
  }
}

/// `kWidth` is 4 if that divides m and n, and else 1.
template <int kWidth>
__global__ void __launch_bounds__(kThreads, 2)
    gemm(SMLEASE_KERNEL_ARGS, int m, int n, int k, float step, const float* a, const float* b, float* c) {
  SMLEASE_BEGIN
  __shared__ __align__(16) Slab as[2], bs[2];
  const int top = blockIdx.x * kTile;
  const int left = blockIdx.y * kTile;
  const int warp = threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  const int row = warp % 2 * 32 + lane % 8 * 4;
  const int column = warp / 2 * 16 + lane / 8 * 4;
  const auto fetch = [&](int buffer, int depth) {
    fetch_slab<kWidth>(as[buffer], a, m, k, top, depth);
    fetch_slab<kWidth>(bs[buffer], b, n, k, left, depth);
    __pipeline_commit();
  };

  float sums[8][8] = {};
  fetch(0, 0);
  for (int depth = 0, buffer = 0; depth < k; depth += kSlab, buffer ^= 1) {
    __pipeline_wait_prior(0);
    __syncthreads();
    SMLEASE_YIELD;  // No copy is under way here, so none can land in the next block's slabs.
    if (depth + kSlab < k) fetch(buffer ^ 1, depth + kSlab);
#pragma unroll
    for (int d = 0; d < kSlab; ++d) {
      __align__(16) float x[8], y[8];
      load_patches(&as[buffer][d][row], x);
      load_patches(&bs[buffer][d][column], y);
#pragma unroll
      for (int j = 0; j < 8; ++j) {
#pragma unroll
        for (int i = 0; i < 8; ++i) sums[j][i] += x[i] * y[j];
      }
    }
  }

#pragma unroll
  for (int j = 0; j < 8; ++j) {
    const int at = left + column + j % 4 + j / 4 * (kTile / 2);
    if (at >= n) continue;
    float* patch = c + std::size_t(at) * m + top + row;
    add_patch<kWidth>(patch, m - top - row, step, sums[j]);
    add_patch<kWidth>(patch + kTile / 2, m - top - row - kTile / 2, step, sums[j] + 4);
  }
  SMLEASE_END
}

}  // namespace smlease::kernels::SMLEASE_VARIANT
