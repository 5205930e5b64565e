// Changes to a copy of a program's graph. They throw `Error` where the driver refuses one.
#pragma once

#include <smlease/drivers/cuda/interposer/kernel_times.hpp>
#include <smlease/partition/interposer.hpp>

#include <memory>
#include <vector>

namespace smlease::interposer {

struct GraphDestroyer {
  void operator()(CUgraph graph) const noexcept { SMLEASE_CU_ENTRY(cuGraphDestroy)(graph); }
  void operator()(CUgraphExec executable) const noexcept { SMLEASE_CU_ENTRY(cuGraphExecDestroy)(executable); }
};
using OwnedGraph = std::unique_ptr<CUgraph_st, GraphDestroyer>;

[[nodiscard]] OwnedGraph clone(CUgraph graph);

[[nodiscard]] inline WorkKey kernel_key(const void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                        unsigned shared_bytes) {
  return make_key(function, grid_x, grid_y, grid_z, shared_bytes);
}

/// A graph's kernels, fills and copies run on the SMs that they were captured on, whichever stream launches it. This
/// moves them to `partition` of the current context, and says whether it has changed the graph.
bool move_nodes(CUgraph graph, detail::GreenContext partition);

struct GraphGates {
  bool any = false;
  double long_kernel_seconds = 0;  ///< The time in kernels that are much longer than gates should be apart.
};

/// Puts waits for the word at `gate` between the kernels, spaced by their times.
GraphGates insert_gates(CUgraph graph, CUdeviceptr gate, detail::GreenContext partition, KernelTimes& times);

/// Cuts `graph` into short ones, which do the same when they are launched in turn.
[[nodiscard]] std::vector<OwnedGraph> cut_into_pieces(OwnedGraph graph, KernelTimes& times);

}  // namespace smlease::interposer
