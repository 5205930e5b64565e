#include "tiled_product.hpp"

#include <smlease/partition/cuda/kernel.cuh>

namespace {

__global__ void multiply(SMLEASE_KERNEL_ARGS, Input a, Input b, Output c) {
  SMLEASE_BEGIN
  const unsigned row = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned col = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= c.rows() || col >= c.cols()) return;
  float sum = 0;
  for (std::size_t k = 0; k < a.cols(); ++k) sum += a(row, k) * b(k, col);
  c(row, col) = sum;
  SMLEASE_END
}

}  // namespace

void multiply_on_cuda(smlease::CudaTask& t, Input a, Input b, Output c) {
  t.launch(multiply, {.grid = {(c.rows() + 15) / 16, (c.cols() + 15) / 16}, .block = {16, 16}}, a, b, c);
}
