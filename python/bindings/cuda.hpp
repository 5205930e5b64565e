// The module's own calls into CUDA. In a build without it, each throws.
#pragma once

#include <smlease/drivers/cuda/queue.hpp>

#include <cstdint>
#include <memory>
#include <utility>

namespace smlease::python::cuda {

void finish_default_stream(int gpu);

/// The identity of a stream's green context, and its priority. A graph keeps both from its capture.
[[nodiscard]] std::pair<std::uint64_t, int> partition_of(cudaStream_t stream);
[[nodiscard]] std::shared_ptr<CUstream_st> stream_like(cudaStream_t stream);

}  // namespace smlease::python::cuda
