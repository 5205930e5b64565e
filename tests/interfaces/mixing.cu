#include "interfaces/mixing.hpp"

#include <smlease/partition/cuda/kernel.cuh>

namespace smlease::testing {
namespace {

__global__ void mix(SMLEASE_KERNEL_ARGS, Mixing mixing) {
  SMLEASE_BEGIN
  mixing();
  SMLEASE_END
}

}  // namespace

void launch_mixing(CudaTask& task, const Mixing& mixing) { task.launch(mix, {.grid = 1, .block = 1}, mixing); }

}  // namespace smlease::testing
