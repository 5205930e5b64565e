#pragma once

#include <smlease/partition/cuda/host/control_pool.hpp>
#include <smlease/partition/cuda/host/kernel_cache.hpp>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace smlease::detail {

/// What it takes to issue a launch again.
struct Launch {
  Launch(const KernelCall& bound, const LoadedKernel& loaded) : call(bound), kernel(loaded) {}

  /// An empty grid counts as one.
  [[nodiscard]] std::int64_t blocks() const { return std::max<std::int64_t>(call.shape().grid.volume(), 1); }

  KernelCall call;
  const LoadedKernel& kernel;
  std::vector<GpuEvent> follows;
  std::int64_t previous_blocks = 0;  ///< Of the launch that the workers had before it.
  SharedBitmap pending;              ///< From its first direct attempt on.
  int interruptions = 0;             ///< After the first, only the blocks that `pending` names are left.
};

}  // namespace smlease::detail
