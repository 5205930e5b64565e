#pragma once

#include <smlease/contexts/running_task.hpp>
#include <smlease/partition/cuda/gpu.hpp>

#include <functional>
#include <string>

namespace lending {

void check(int status);

/// A CUDA stream that smlease has no part in, and a cuBLAS handle for it.
struct BareStream {
  const smlease::Gpu& gpu;
  cudaStream_t stream;
  cublasHandle_t cublas;
};

/// One request of a service, or one step of a batch job, in both of the forms that are compared.
struct Job {
  std::string name;
  std::function<void(smlease::CudaTask&)> in_task;
  std::function<void(const BareStream&)> bare;
  std::function<bool()> is_right;  ///< About all that has been queued, once it has finished.
};

/// Layers of 4096 x 4096 bf16 weights on 512 rows, through cuBLAS.
[[nodiscard]] Job cublas_service(const smlease::Gpu& gpu, int layers);

/// As many marked kernels of arithmetic, of about 25 µs each.
[[nodiscard]] Job marked_service(const smlease::Gpu& gpu, int layers);

/// A marked kernel whose blocks last about that long.
[[nodiscard]] Job arithmetic_batch(const smlease::Gpu& gpu, int block_us, bool yields);
[[nodiscard]] Job memory_batch();

/// One cuBLAS call of about 50 µs.
[[nodiscard]] Job cublas_batch(const smlease::Gpu& gpu);

}  // namespace lending
