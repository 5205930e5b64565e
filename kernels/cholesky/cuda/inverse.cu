#include <smlease/kernels/cholesky/cuda/inverse.hpp>

#include <smlease/kernels/cholesky/cuda/checks.hpp>
#include <smlease/kernels/cholesky/cuda/products.hpp>

#include <algorithm>

namespace smlease::cholesky {
namespace {

constexpr int kBlock = 64;

// One block for each square of the result. On the diagonal, thread i solves L * x = e_i, which is row i of the result.
__global__ void __launch_bounds__(kBlock) invert_squares(In l, Out inverse) {
  __shared__ double square[kBlock][kBlock];
  const std::size_t row = blockIdx.x * kBlock + threadIdx.x;
  const std::size_t first_col = blockIdx.y * kBlock;
  double x[kBlock] = {};
  if (blockIdx.x == blockIdx.y) {
#pragma unroll
    for (int j = 0; j < kBlock; ++j) {
      const bool inside = row < l.rows() && j <= threadIdx.x;
      square[j][threadIdx.x] = inside ? l(row, first_col + j) : j == threadIdx.x;
      x[j] = j == threadIdx.x;
    }
    square[threadIdx.x][threadIdx.x] = 1 / square[threadIdx.x][threadIdx.x];
    __syncthreads();
#pragma unroll
    for (int j = 0; j < kBlock; ++j) {
      x[j] *= square[j][j];
#pragma unroll
      for (int i = j + 1; i < kBlock; ++i) x[i] -= square[j][i] * x[j];
    }
  }
#pragma unroll
  for (int j = 0; j < kBlock; ++j) {
    if (row < l.rows() && first_col + j < l.rows()) inverse(row, first_col + j) = x[j];
  }
}

}  // namespace

// Neighbouring squares U1 and U2 of the result are joined by the corner -U1 * transpose(L21) * U2 between them.
void invert_on_gpu(CudaTask& task, In l, Out inverse) {
  const auto size = static_cast<std::int64_t>(l.rows());
  const auto blocks = static_cast<unsigned>((size + kBlock - 1) / kBlock);
  invert_squares<<<dim3(blocks, blocks), kBlock, 0, task.stream()>>>(l, inverse);
  check(cudaGetLastError());

  auto* const work = static_cast<double*>(task.scratch(size * size / 2 * sizeof(double)));
  const auto join = [&](std::int64_t start, std::int64_t first, std::int64_t second, std::int64_t pairs) {
    const auto part = [&](const auto& matrix, std::int64_t rows, std::int64_t cols) {
      const auto ld = static_cast<std::int64_t>(matrix.ld());
      return Shape{rows, cols, ld, (first + second) * (ld + 1)};
    };
    const Shape half{first, second, first, first * second};
    const std::int64_t middle = start + first;
    const auto batch = static_cast<std::int32_t>(pairs);
    multiply(task, {part(inverse, first, first), part(l, second, first), half, true, batch}, 1, &inverse(start, start),
             &l(middle, start), 0, work);
    multiply(task, {half, part(inverse, second, second), part(inverse, first, second), false, batch}, -1, work,
             &inverse(middle, middle), 0, &inverse(start, middle));
  };
  for (std::int64_t done = kBlock; done < size; done *= 2) {
    const std::int64_t pairs = size / (2 * done);
    const std::int64_t rest = size % (2 * done);
    if (pairs > 0) join(0, done, done, pairs);
    if (rest > done) join(size - rest, done, rest - done, 1);
  }
}

}  // namespace smlease::cholesky
