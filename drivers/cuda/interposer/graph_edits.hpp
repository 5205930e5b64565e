// Changes to a copy of a program's graph. They throw `Error` where the driver refuses one.
#pragma once

#include <smlease/drivers/cuda/interposer/kernel_times.hpp>
#include <smlease/partition/interposer.hpp>

namespace smlease::interposer {

[[nodiscard]] inline WorkKey kernel_key(const void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                        unsigned shared_bytes) {
  return make_key(function, grid_x, grid_y, grid_z, shared_bytes);
}

/// A graph's kernels run on the SMs that they were captured on, whichever stream launches it. This moves them to
/// `partition` of the current context, and says whether any were elsewhere.
bool move_kernels(CUgraph graph, detail::GreenContext partition);

/// Puts waits for the word at `gate` between the kernels, spaced by their times. Says whether there are any.
bool insert_gates(CUgraph graph, CUdeviceptr gate, detail::GreenContext partition, KernelTimes& times);

}  // namespace smlease::interposer
