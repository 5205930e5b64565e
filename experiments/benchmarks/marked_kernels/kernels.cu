#include "kernels.hpp"

#include <smlease/partition/cuda/kernel.cuh>

namespace timed::SMLEASE_VARIANT {
namespace {

__global__ void increment(SMLEASE_KERNEL_ARGS, float* out) {
  SMLEASE_BEGIN
  out[threadIdx.x] += 1;
  SMLEASE_END
}

__global__ void saxpy(SMLEASE_KERNEL_ARGS, std::size_t n, float a, const float* x, float* y) {
  SMLEASE_BEGIN
  const std::size_t i = blockIdx.x * std::size_t{blockDim.x} + threadIdx.x;
  if (i >= n) return;
  y[i] = a * x[i] + y[i];
  SMLEASE_END
}

__global__ void saxpy4(SMLEASE_KERNEL_ARGS, float a, const float4* x, float4* y) {
  SMLEASE_BEGIN
  const std::size_t i = blockIdx.x * std::size_t{blockDim.x} + threadIdx.x;
  const float4 u = x[i];
  const float4 v = y[i];
  y[i] = {a * u.x + v.x, a * u.y + v.y, a * u.z + v.z, a * u.w + v.w};
  SMLEASE_END
}

__global__ void transpose(SMLEASE_KERNEL_ARGS, int n, const float* in, float* out) {
  SMLEASE_BEGIN
  __shared__ float tile[32][33];
  for (int row = 0; row < 32; row += 8) {
    tile[row + threadIdx.y][threadIdx.x] =
        in[(blockIdx.y * 32 + row + threadIdx.y) * n + blockIdx.x * 32 + threadIdx.x];
  }
  __syncthreads();
  for (int row = 0; row < 32; row += 8) {
    out[(blockIdx.x * 32 + row + threadIdx.y) * n + blockIdx.y * 32 + threadIdx.x] =
        tile[threadIdx.x][row + threadIdx.y];
  }
  SMLEASE_END
}

__global__ void stencil(SMLEASE_KERNEL_ARGS, int n, const float* in, float* out) {
  SMLEASE_BEGIN
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x == 0 || y == 0 || x == n - 1 || y == n - 1) return;
  const int i = y * n + x;
  out[i] = (in[i - n] + in[i - 1] + in[i + 1] + in[i + n]) / 4;
  SMLEASE_END
}

__global__ void block_sums(SMLEASE_KERNEL_ARGS, const float* in, float* out) {
  SMLEASE_BEGIN
  __shared__ float sums[256];
  const int i = blockIdx.x * 1024 + threadIdx.x;
  sums[threadIdx.x] = in[i] + in[i + 256] + in[i + 512] + in[i + 768];
  for (int half = 128; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
  SMLEASE_END
}

/// Neighbouring blocks differ in length a hundredfold.
__global__ void mandelbrot(SMLEASE_KERNEL_ARGS, int n, float* out) {
  SMLEASE_BEGIN
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const float real = fmaf(3.0F / n, column, -2.0F);
  const float imaginary = fmaf(3.0F / n, row, -1.5F);
  float x = 0;
  float y = 0;
  int steps = 0;
  for (; steps < 512 && fmaf(x, x, y * y) < 4; ++steps) {
    const float next = fmaf(x, x, fmaf(-y, y, real));
    y = fmaf(2 * x, y, imaginary);
    x = next;
  }
  out[row * n + column] = steps;
  SMLEASE_END
}

/// Registers only. A round takes about 2 microseconds on a full SM.
template <bool Yields>
__global__ void __launch_bounds__(256, 4) arithmetic(SMLEASE_KERNEL_ARGS, int rounds, float* out) {
  SMLEASE_BEGIN
  float values[32];
  for (int i = 0; i < 32; ++i) values[i] = threadIdx.x + blockIdx.x + i;
  for (int round = 0; round < rounds; ++round) {
    if constexpr (Yields) SMLEASE_YIELD;
#pragma unroll
    for (int step = 0; step < 16; ++step) {
      for (float& value : values) value = fmaf(value, 0.999F, 0.5F);
    }
  }
  float sum = 0;
  for (const float value : values) sum += value;
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
  SMLEASE_END
}

/// A tile of 64 x 64 for each block. With `Lower`, the blocks above the diagonal return at once.
template <bool Yields, bool Lower>
__global__ void __launch_bounds__(256, 4) gemm(SMLEASE_KERNEL_ARGS, int n, const float* a, const float* b, float* c) {
  SMLEASE_BEGIN
  __shared__ alignas(16) float a_tile[16][64];
  __shared__ alignas(16) float b_tile[16][68];
  if (Lower && blockIdx.x < blockIdx.y) return;
  const int row = blockIdx.x * 64;
  const int column = blockIdx.y * 64;
  const int my_row = threadIdx.x % 16 * 4;
  const int my_column = threadIdx.x / 16 * 4;
  float sums[4][4] = {};
  for (int depth = 0; depth < n; depth += 16) {
#pragma unroll
    for (int part = 0; part < 4; ++part) {
      const unsigned i = part * 256 + threadIdx.x;
      a_tile[i / 64][i % 64] = a[row + i % 64 + (depth + i / 64) * n];
      b_tile[i % 16][i / 16] = b[depth + i % 16 + (column + i / 16) * n];
    }
    __syncthreads();
    for (int k = 0; k < 16; ++k) {
      for (int i = 0; i < 4; ++i) {
        for (int j = 0; j < 4; ++j) sums[i][j] = fmaf(a_tile[k][my_row + i], b_tile[k][my_column + j], sums[i][j]);
      }
    }
    __syncthreads();
    if constexpr (Yields) SMLEASE_YIELD;
  }
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 4; ++j) c[row + my_row + i + (column + my_column + j) * n] = sums[i][j];
  }
  SMLEASE_END
}

}  // namespace

Cases cases(const float* in, float* out) {
  using smlease::bind;
  const auto saxpy_of = [&](int n, int threads) {
    return bind(saxpy, {.grid = n / threads, .block = threads}, n, 0.5F, in, out);
  };
  const auto gemm_of = [&](auto kernel, int n) {
    return bind(kernel, {.grid = {n / 64, n / 64}, .block = 256}, n, in, in + n * n, out);
  };
  const auto arithmetic_of = [&](auto kernel, int blocks, int rounds) {
    return bind(kernel, {.grid = blocks, .block = 256}, rounds, out);
  };
  const auto saxpy4_call = bind(saxpy4, {.grid = kValues / 1024, .block = 256}, 0.5F,
                                reinterpret_cast<const float4*>(in), reinterpret_cast<float4*>(out));
  return {
      .large =
          {
              {"saxpy 2^26, 256 threads", saxpy_of(kValues, 256)},
              {"saxpy 2^25, 256 threads", saxpy_of(kValues / 2, 256)},
              {"saxpy 2^26, 64 threads", saxpy_of(kValues, 64)},
              {"saxpy 2^26, 1024 threads", saxpy_of(kValues, 1024)},
              {"saxpy 2^26, float4", saxpy4_call},
              {"transpose 8192", bind(transpose, {.grid = {256, 256}, .block = {32, 8}}, 8192, in, out)},
              {"stencil 8192", bind(stencil, {.grid = {256, 1024}, .block = {32, 8}}, 8192, in, out)},
              {"block sums 2^26", bind(block_sums, {.grid = kValues / 1024, .block = 256}, in, out)},
              {"mandelbrot 4096", bind(mandelbrot, {.grid = {256, 256}, .block = {16, 16}}, 4096, out)},
              {"arithmetic, 10 us blocks", arithmetic_of(arithmetic<false>, 10'000, 5)},
              {"the same, 100 us, yielding", arithmetic_of(arithmetic<true>, 2000, 50)},
              {"gemm 2048", gemm_of(gemm<false, false>, 2048)},
              {"gemm 2048, yielding", gemm_of(gemm<true, false>, 2048)},
              {"gemm 3072, lower half", gemm_of(gemm<false, true>, 3072)},
          },
      .tiny =
          {
              {"one block", bind(increment, {.grid = 1, .block = 32}, out)},
              {"saxpy 2^14", saxpy_of(1 << 14, 256)},
              {"saxpy 2^18", saxpy_of(1 << 18, 256)},
              {"2640 blocks of 5 us", arithmetic_of(arithmetic<false>, 2640, 2)},
          },
      .resized =
          {
              {"saxpy 2^26", saxpy_of(kValues, 256)},
              {"saxpy 2^26, float4", saxpy4_call},
              {"arithmetic, 10 us blocks", arithmetic_of(arithmetic<false>, 10'000, 5)},
              {"gemm 2048, yielding", gemm_of(gemm<true, false>, 2048)},
          },
  };
}

#ifdef SMLEASE_UNTRANSFORMED
void launch_bare(CUstream_st* stream, float* out) { increment<<<1, 32, 0, stream>>>({}, out); }
#endif

}  // namespace timed::SMLEASE_VARIANT
