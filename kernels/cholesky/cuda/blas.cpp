#include <smlease/kernels/cholesky/blas.hpp>
#include <smlease/kernels/cholesky/cuda/checks.hpp>
#include <smlease/kernels/cholesky/cuda/inverse.hpp>
#include <smlease/kernels/cholesky/cuda/products.hpp>
#include <smlease/kernels/cholesky/cuda/substitution.hpp>

#include <cusolverDn.h>

#include <algorithm>
#include <vector>

namespace smlease::cholesky {
namespace {

constexpr double kOne = 1;
constexpr auto kLower = CUBLAS_FILL_MODE_LOWER;

const CudaLibrary kCusolver{
    .create = []() -> void* {
      cusolverDnHandle_t handle = nullptr;
      check(cusolverDnCreate(&handle));
      return handle;
    },
    .set_stream =
        [](void* handle, cudaStream_t stream) {
          check(cusolverDnSetStream(static_cast<cusolverDnHandle_t>(handle), stream));
        },
    .destroy = [](void* handle) { cusolverDnDestroy(static_cast<cusolverDnHandle_t>(handle)); }};

Shape shape(std::int64_t rows, std::int64_t cols, std::int64_t ld) { return {rows, cols, ld}; }

void factor(CudaTask& task, Out a, VariableView<int> status) {
  auto* const solver = static_cast<cusolverDnHandle_t>(task.cuda().handle(kCusolver));
  int room = 0;
  check(cusolverDnDpotrf_bufferSize(solver, kLower, a.rows(), a.data(), a.ld(), &room));
  auto* const work = static_cast<double*>(task.scratch(room * sizeof(double)));
  check(cusolverDnDpotrf(solver, kLower, a.rows(), a.data(), a.ld(), work, room, status.data()));
}

void solve(CudaTask& task, In l, Out b) {
  if (can_substitute_on_gpu()) return substitute_on_gpu(task, l, b);
  check(cublasDtrsm(task.cublas(), CUBLAS_SIDE_RIGHT, kLower, CUBLAS_OP_T, CUBLAS_DIAG_NON_UNIT, b.rows(), b.cols(),
                    &kOne, l.data(), l.ld(), b.data(), b.ld()));
}

// In place, cuBLAS is slower than with a copy.
void solve_inverted(CudaTask& task, In u, Out b) {
  const std::size_t column = b.rows() * sizeof(double);
  auto* const copy = static_cast<double*>(task.scratch(column * b.cols()));
  check(b.ld() == b.rows() ? cudaMemcpyAsync(copy, b.data(), column * b.cols(), cudaMemcpyDeviceToDevice, task.stream())
                           : cudaMemcpy2DAsync(copy, column, b.data(), b.ld() * sizeof(double), column, b.cols(),
                                               cudaMemcpyDeviceToDevice, task.stream()));
  check(cublasDtrmm(task.cublas(), CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT,
                    b.rows(), b.cols(), &kOne, u.data(), u.ld(), copy, b.rows(), b.data(), b.ld()));
}

void add_square(CudaTask& task, Product product, In a, Out c) {
  check(cublasDsyrk(task.cublas(), kLower, CUBLAS_OP_N, c.rows(), a.cols(), &product.scale, a.data() + product.a_row,
                    a.ld(), &kOne, c.data(), c.ld()));
}

void add_product(CudaTask& task, Product product, In a, In b, Out c) {
  const Gemm gemm{.a = shape(c.rows(), a.cols(), a.ld()),
                  .b = shape(c.cols(), b.cols(), b.ld()),
                  .c = shape(c.rows(), c.cols(), c.ld()),
                  .transpose_b = true,
                  .has_company = true};
  multiply(task, gemm, product.scale, a.data() + product.a_row, b.data() + product.b_row, 1, c.data());
}

void apply(CudaTask& task, Application application, In a, In x, Out y) {
  check(cublasDgemv(task.cublas(), application.transposed ? CUBLAS_OP_T : CUBLAS_OP_N, a.rows(), a.cols(), &kOne,
                    a.data(), a.ld(), x.data() + application.x_row, 1, &kOne, y.data() + application.y_row, 1));
}

void reset(CudaTask& task, double diagonal, Out a) {
  check(cudaMemset2DAsync(a.data(), a.ld() * sizeof(double), 0, a.rows() * sizeof(double), a.cols(), task.stream()));
  if (diagonal == 0) return;
  // CUDA has read pageable memory by the time that the call returns.
  const std::vector<double> values(std::min(a.rows(), a.cols()), diagonal);
  check(cudaMemcpy2DAsync(a.data(), (a.ld() + 1) * sizeof(double), values.data(), sizeof(double), sizeof(double),
                          values.size(), cudaMemcpyHostToDevice, task.stream()));
}

}  // namespace

constinit const Blas<CudaTask> kCuda{factor,     solve,       invert_on_gpu, solve_inverted,
                                     add_square, add_product, apply,         reset};

}  // namespace smlease::cholesky
