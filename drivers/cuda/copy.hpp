#pragma once

#include <smlease/drivers/device.hpp>
#include <smlease/partition/cuda/driver_api.hpp>

namespace smlease::detail {

/// Whether the GPU can reach the host's side of `copy` by itself. If not, CUDA would block the caller.
[[nodiscard]] bool is_direct(const Copy& copy);

/// Queues a simplified, direct copy.
void enqueue_copy(const Copy& copy, CUstream stream);

}  // namespace smlease::detail
