// Keeps the interposer's records in step with the objects that the program makes, changes and destroys.
#pragma once

#include <cuda.h>

namespace smlease::interposer {

void after_instantiating(CUgraphExec executable, CUgraph graph) noexcept;

void after_changing(CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2* kernel) noexcept;
void after_changing(CUgraphExec executable, CUgraphNode node, const CUDA_MEMCPY3D* copy) noexcept;
void after_changing(CUgraphExec executable, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* fill) noexcept;
void after_changing(CUgraphExec executable, CUgraphNode node, CUgraphNodeParams* parameters) noexcept;

/// For a change that cannot be repeated on a graph that is not instantiated.
void after_changing(CUgraphExec executable, CUgraphNode node) noexcept;
void after_changing(CUgraphExec executable, CUgraphNode node, auto /*change*/) noexcept {
  after_changing(executable, node);
}

void before_destroying(CUgraphExec executable) noexcept;
void before_destroying(CUstream stream) noexcept;
void before_destroying(CUgreenCtx partition) noexcept;
void before_destroying(CUcontext context) noexcept;
void before_resetting(CUdevice device) noexcept;

}  // namespace smlease::interposer
