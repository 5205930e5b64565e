#pragma once

#include <smlease/kernels/cholesky/blas.hpp>

namespace smlease::cholesky {

/// Writes the transposed inverse of a lower triangle, with zeros below its diagonal.
void invert_on_gpu(CudaTask& task, In l, Out inverse);

}  // namespace smlease::cholesky
