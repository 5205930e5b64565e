// For builds without CUDA.
#include <smlease/kernels/cg/steps.hpp>

namespace smlease::cg {

const Steps<CudaTask> kCudaSteps{};

}  // namespace smlease::cg
