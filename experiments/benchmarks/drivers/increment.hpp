#pragma once

#include <smlease/drivers/cuda/queue.hpp>

/// One block that adds one to `*counter`, as a marked kernel and as a native one.
[[nodiscard]] smlease::KernelCall marked_increment(unsigned* counter);
void launch_increment(unsigned* counter, cudaStream_t stream);
