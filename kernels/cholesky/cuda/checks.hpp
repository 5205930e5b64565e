#pragma once

#include <smlease/common/error.hpp>

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cusolver_common.h>

#include <string>

namespace smlease::cholesky {

inline void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw DeviceError(std::string("cuBLAS: ") + cublasGetStatusString(status));
}

inline void check(cusolverStatus_t status) {
  if (status != CUSOLVER_STATUS_SUCCESS) throw DeviceError("cuSOLVER: status " + std::to_string(status));
}

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw DeviceError(std::string("CUDA: ") + cudaGetErrorString(status));
}

}  // namespace smlease::cholesky
