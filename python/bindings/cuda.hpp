// The module's own calls into CUDA. In a build without it, each throws.
#pragma once

#include <smlease/drivers/cuda/queue.hpp>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace smlease::python::cuda {

void finish_default_stream(int gpu);

/// The identity of a stream's green context, and its priority. A graph keeps both from its capture.
[[nodiscard]] std::pair<std::uint64_t, int> partition_of(cudaStream_t stream);
[[nodiscard]] std::shared_ptr<CUstream_st> stream_like(cudaStream_t stream);

struct Source {
  std::string text;
  std::string kernel;  ///< An expression such as `scale` or `ns::scale<float>`.
  std::vector<std::string> options;
};

/// Compiles the kernel and checks it as the build checks those in C++. Needs no GPU. Returns the types of its
/// parameters as C++ spells them, or throws `UsageError`.
[[nodiscard]] std::vector<std::string> inspect(const Source& source);

/// Compiles it for one GPU. It stays loaded, since unloading would wait for all running kernels.
[[nodiscard]] Kernel load(const Source& source, int gpu);

}  // namespace smlease::python::cuda
