#include <smlease/common/error.hpp>
#include <smlease/kernels/cuda/launches.hpp>
#include <smlease/kernels/cuda/libraries.hpp>

#include <cublas_v2.h>
#include <fmt/core.h>

namespace smlease::kernels {
namespace marked {
extern const Launches kLaunches;
}
namespace untransformed {
extern const Launches kLaunches;
}

namespace {

/// Transposes B, or else A.
void multiply(cublasHandle_t handle, Precision precision, bool transpose_b, GemmShape shape, float alpha, const void* a,
              const void* b, float beta, void* c) {
  const cudaDataType type = precision == Precision::bf16 ? CUDA_R_16BF : CUDA_R_32F;
  const auto m = static_cast<int>(shape.m);
  const auto n = static_cast<int>(shape.n);
  const auto k = static_cast<int>(shape.k);
  const cublasStatus_t status = cublasGemmEx(
      handle, transpose_b ? CUBLAS_OP_N : CUBLAS_OP_T, transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N, m, n, k, &alpha, a,
      type, transpose_b ? m : k, b, type, transpose_b ? n : k, &beta, c, type, m,
      precision == Precision::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw DeviceError(fmt::format("cublasGemmEx failed: {}", cublasGetStatusString(status)));
  }
}

}  // namespace

const Launches& launches(bool native) { return native ? untransformed::kLaunches : marked::kLaunches; }

void blas_accumulate(cublasHandle_t handle, Precision precision, GemmShape shape, float step, const void* a,
                     const void* b, void* c) {
  multiply(handle, precision, true, shape, step, a, b, 1, c);
}

void blas_layer(cublasHandle_t handle, Precision precision, std::size_t width, std::size_t columns, float scale,
                const void* w, const void* x, void* y) {
  multiply(handle, precision, false, {width, columns, width}, scale, w, x, 0, y);
}

}  // namespace smlease::kernels
