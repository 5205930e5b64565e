#pragma once

#include <smlease/kernels/cholesky/blas.hpp>

namespace smlease::cholesky {

/// Whether the build has the kernel for the current GPU. It needs Hopper's instructions for fp64 tensor cores.
[[nodiscard]] bool can_substitute_on_gpu();

/// B = B * inverse(transpose(L)), as accurately as `cublasDtrsm`. It takes a few launches where that takes dozens,
/// each of which would wait for an SM on a busy GPU.
void substitute_on_gpu(CudaTask& task, In l, Out b);

}  // namespace smlease::cholesky
