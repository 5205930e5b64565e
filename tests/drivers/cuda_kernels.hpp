#pragma once

#include <smlease/drivers/cuda/queue.hpp>

#include <cstdint>

namespace smlease::testing {

/// Replaces each value v by 3v + `term`, so that the result shows the order of steps. Each block first idles.
struct Step {
  std::uint32_t* values = nullptr;
  int count = 0;
  std::uint32_t term = 0;
  int idle_cycles = 0;
};

namespace marked {
[[nodiscard]] KernelCall call(const Step& step);
}
namespace untransformed {
[[nodiscard]] KernelCall call(const Step& step);
}

/// These launch with `<<<>>>`, as a task's own code would.
void launch_step(const Step& step, cudaStream_t stream);
/// Sets `seen[%smid]` on every SM that the stream can reach.
void launch_census(std::uint32_t* seen, cudaStream_t stream);
/// Runs until `*gate`, in pinned memory, is not zero, or for about two seconds.
void launch_wait(const int* gate, cudaStream_t stream);

}  // namespace smlease::testing
