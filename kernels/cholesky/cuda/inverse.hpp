#pragma once

#include <smlease/kernels/cholesky/blas.hpp>

namespace smlease::cholesky {

/// Writes the transposed inverse of a lower triangle, with zeros below its diagonal. It takes a few launches where
/// cuBLAS's substitution takes dozens, each of which would wait for an SM on a busy GPU.
void invert_on_gpu(CudaTask& task, In l, Out inverse);

}  // namespace smlease::cholesky
