#pragma once

#include <smlease/partition/kernel_call.hpp>

namespace gpu_kernels {

constexpr int kThreads = 256;

/// values = 3 * values + number, in place, so that a block which is lost, doubled or out of order shows.
struct Update {
  unsigned* values = nullptr;  ///< `kThreads` for each block. Which block updates which changes with `number`.
  int blocks = 0;
  unsigned number = 0;
  unsigned cycles = 0;  ///< How long each block lasts.
  bool yields = false;
  bool traps = false;
  unsigned* starts = nullptr;                    ///< By `%smid`, if given: counts the blocks that start there.
  const volatile unsigned* forbidden = nullptr;  ///< By `%smid`, if given: only blocks that start on these are counted.
};

namespace marked {
smlease::KernelCall call(const Update& update);
}
namespace untransformed {
smlease::KernelCall call(const Update& update);
}

}  // namespace gpu_kernels
