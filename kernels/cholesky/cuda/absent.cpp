#include <smlease/kernels/cholesky/blas.hpp>

namespace smlease::cholesky {

constinit const Blas<CudaTask> kCuda{};

}  // namespace smlease::cholesky
