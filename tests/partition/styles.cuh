// Kernels in the styles of real code, for shapes.cu. Floating-point results go out as their bits.
#pragma once

#include <smlease/partition/cuda/kernel.cuh>

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>
#include <cuda/barrier>

namespace shapes::SMLEASE_VARIANT {
namespace {

__device__ float to_real(unsigned bits) { return static_cast<float>(bits % 2048) / 1024 - 1; }

/// nvcc takes these loads for free of effects. Moved out of their `if`, they read a null pointer.
__global__ void optional_bias(SMLEASE_KERNEL_ARGS, const __nv_bfloat16* bias, const __half* scale, unsigned* out) {
  SMLEASE_BEGIN
  unsigned value = blockIdx.x;
  if (bias != nullptr) value += __bfloat16_as_ushort(__ldg(bias + threadIdx.x));
  if (scale != nullptr && blockIdx.x % 2 == 0) value *= __half_as_ushort(__ldg(scale));
  out[blockIdx.x * blockDim.x + threadIdx.x] += value;
  SMLEASE_END
}

__global__ void softmax(SMLEASE_KERNEL_ARGS, int columns, const unsigned* in, unsigned* out) {
  SMLEASE_BEGIN
  const int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * columns;
  float most = -2;
  for (int j = threadIdx.x % 32; j < columns; j += 32) most = fmaxf(most, to_real(in[row + j]));
  for (int step = 16; step > 0; step /= 2) most = fmaxf(most, __shfl_xor_sync(~0U, most, step));
  float sum = 0;
  for (int j = threadIdx.x % 32; j < columns; j += 32) sum += expf(to_real(in[row + j]) - most);
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0U, sum, step);
  for (int j = threadIdx.x % 32; j < columns; j += 32) {
    out[row + j] += __float_as_uint(expf(to_real(in[row + j]) - most) / sum);
  }
  SMLEASE_END
}

/// Marches through a cube of 64, with a column of it in registers.
__global__ void marching_stencil(SMLEASE_KERNEL_ARGS, const unsigned* __restrict__ in, unsigned* out) {
  SMLEASE_BEGIN
  const auto at = [=](int x, int y, int z) { return ((z & 63) * 64 + (y & 63)) * 64 + (x & 63); };
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  const int first = blockIdx.z * 8;
  float column[9];
  for (int k = 1; k < 9; ++k) column[k] = to_real(in[at(x, y, first + k - 5)]);
  for (int z = first; z < first + 8; ++z) {
    for (int k = 0; k < 8; ++k) column[k] = column[k + 1];
    column[8] = to_real(in[at(x, y, z + 4)]);
    float sum = 0;
    for (int r = 1; r <= 4; ++r) {
      const float plane = to_real(in[at(x - r, y, z)]) + to_real(in[at(x + r, y, z)]) + to_real(in[at(x, y - r, z)]);
      sum = fmaf(column[4 - r] + column[4 + r] + plane, 1.0F / r, sum);
    }
    out[at(x, y, z)] += __float_as_uint(sum);
  }
  SMLEASE_END
}

/// Aligns two sequences of 32, one anti-diagonal at a time.
__global__ void wavefront(SMLEASE_KERNEL_ARGS, const unsigned* in, unsigned* out) {
  SMLEASE_BEGIN
  __shared__ int score[33][33];
  const unsigned* pair = in + blockIdx.x * 64;
  const int row = threadIdx.x + 1;
  score[row][0] = score[0][row] = -row;
  if (threadIdx.x == 0) score[0][0] = 0;
  for (int diagonal = 2; diagonal <= 64; ++diagonal) {
    __syncthreads();
    const int column = diagonal - row;
    if (column < 1 || column > 32) continue;
    const int match = pair[row - 1] % 4 == pair[31 + column] % 4 ? 2 : -1;
    score[row][column] =
        max(score[row - 1][column - 1] + match, max(score[row - 1][column], score[row][column - 1]) - 1);
  }
  out[blockIdx.x * 32 + threadIdx.x] += score[row][32];
  SMLEASE_END
}

/// One level of a search through a graph in which a node has up to 15 edges, and few nodes are in the frontier.
__global__ void graph_level(SMLEASE_KERNEL_ARGS, unsigned nodes, const unsigned* in, unsigned* out) {
  SMLEASE_BEGIN
  const unsigned node = blockIdx.x * blockDim.x + threadIdx.x;
  if (node >= nodes || in[node] % 8 != 0) return;
  for (unsigned edge = 0; edge < (in[node] >> 8) % 16; ++edge) atomicAdd(&out[in[(node + edge) % nodes] % nodes], node);
  SMLEASE_END
}

__global__ void bitonic_sort(SMLEASE_KERNEL_ARGS, const unsigned* in, unsigned* out) {
  SMLEASE_BEGIN
  __shared__ unsigned keys[256];
  const unsigned t = threadIdx.x;
  keys[t] = in[blockIdx.x * 256 + t];
  for (unsigned size = 2; size <= 256; size *= 2) {
    for (unsigned stride = size / 2; stride > 0; stride /= 2) {
      __syncthreads();
      const unsigned low = keys[t];
      const unsigned high = keys[t | stride];
      __syncthreads();
      if ((t & stride) != 0 || (low > high) != ((t & size) == 0)) continue;
      keys[t] = high;
      keys[t | stride] = low;
    }
  }
  __syncthreads();
  out[blockIdx.x * 256 + t] += keys[t];
  SMLEASE_END
}

__global__ void tensor_cores(SMLEASE_KERNEL_ARGS, const unsigned* in, unsigned* out) {
  SMLEASE_BEGIN
  using namespace nvcuda::wmma;
  __shared__ alignas(32) __half tile[256];
  __shared__ alignas(32) float product[256];
  for (int i = threadIdx.x; i < 256; i += 32) tile[i] = to_real(in[blockIdx.x * 256 + i]);
  __syncthreads();
  fragment<matrix_a, 16, 16, 16, __half, row_major> a;
  fragment<matrix_b, 16, 16, 16, __half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  fill_fragment(c, 0);
  load_matrix_sync(a, tile, 16);
  load_matrix_sync(b, tile, 16);
  mma_sync(c, a, b, c);
  store_matrix_sync(product, c, 16, mem_row_major);
  __syncthreads();
  for (int i = threadIdx.x; i < 256; i += 32) out[blockIdx.x * 256 + i] += __float_as_uint(product[i]);
  SMLEASE_END
}

/// Ends with a copy on its way, which must not land in the next block's memory.
__global__ void unfinished_prefetch(SMLEASE_KERNEL_ARGS, const unsigned* in, unsigned* out) {
  SMLEASE_BEGIN
  __shared__ unsigned staged[128];
  const unsigned i = blockIdx.x * 128 + threadIdx.x;
  staged[threadIdx.x] = i;
  for (const long long start = clock64(); clock64() - start < 2000;) {
  }
  __syncthreads();
  out[i] += staged[127 - threadIdx.x];
  __syncthreads();
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(unsigned(__cvta_generic_to_shared(staged + threadIdx.x))),
      "l"(in + i * 1021 % kValues)
      : "memory");
#endif
  SMLEASE_END
}

/// The copy engine loads a tile and adds it to the output. The block waits only until its memory has been read.
__global__ void bulk_copies(SMLEASE_KERNEL_ARGS, const unsigned* in, unsigned* out) {
  SMLEASE_BEGIN
  const unsigned first = blockIdx.x * 128;
#if __CUDA_ARCH__ >= 900
  using Barrier = cuda::barrier<cuda::thread_scope_block>;
  __shared__ alignas(128) unsigned tile[128];
  __shared__ alignas(Barrier) char place[sizeof(Barrier)];
  auto& loaded = *reinterpret_cast<Barrier*>(place);
  if (threadIdx.x == 0) {
    init(&loaded, blockDim.x);
    asm volatile("fence.proxy.async;" ::: "memory");
    cuda::memcpy_async(tile, in + first, cuda::aligned_size_t<16>(sizeof tile), loaded);
  }
  __syncthreads();
  loaded.arrive_and_wait();
  tile[threadIdx.x] *= 3;
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (threadIdx.x != 0) return;
  asm volatile(
      "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%0], [%1], 512;"
      "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::"l"(out + first),
      "r"(unsigned(__cvta_generic_to_shared(tile)))
      : "memory");
#else
  out[first + threadIdx.x] += 3 * in[first + threadIdx.x];
#endif
  SMLEASE_END
}

/// Each block waits for the sum of the one before it. `sums` is zero before and after.
__global__ void looks_back(SMLEASE_KERNEL_ARGS, const unsigned* in, unsigned* out, volatile unsigned* sums) {
  SMLEASE_BEGIN
  if (threadIdx.x != 0) return;
  unsigned before = 1;
  if (blockIdx.x > 0) {
    while ((before = sums[blockIdx.x - 1]) == 0) {
    }
    sums[blockIdx.x - 1] = 0;
  }
  if (blockIdx.x + 1 < gridDim.x) sums[blockIdx.x] = before + in[blockIdx.x] % 1000;
  out[blockIdx.x] += before;
  SMLEASE_END
}

/// Lets the next kernel start before it has written anything.
__global__ void early_trigger(SMLEASE_KERNEL_ARGS, unsigned* out) {
  SMLEASE_BEGIN
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
  unsigned& value = out[blockIdx.x * blockDim.x + threadIdx.x];
  const unsigned before = value;
  __nanosleep(5000);
  value = 3 * before + 1;
  SMLEASE_END
}

}  // namespace
}  // namespace shapes::SMLEASE_VARIANT
