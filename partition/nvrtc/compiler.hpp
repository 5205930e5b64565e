// Compiles kernels from source at run time. In a build without CUDA, each function throws `ResourceError`.
#pragma once

#include <smlease/partition/kernel_call.hpp>

#include <string>
#include <vector>

namespace smlease::nvrtc {

struct Source {
  std::string text;
  std::string kernel;  ///< An expression such as `scale` or `ns::scale<float>`.
  std::vector<std::string> options;
};

/// Compiles the kernel and checks it as the build checks those in C++. Needs no GPU. Returns the types of its
/// parameters as C++ spells them, or throws `UsageError`.
[[nodiscard]] std::vector<std::string> inspect(const Source& source);

/// Whether the first of those is `SMLEASE_KERNEL_ARGS`.
[[nodiscard]] inline bool is_marked(const std::vector<std::string>& types) {
  return !types.empty() && types.front() == "smlease::detail::Attempt";
}

/// Compiles it for one GPU. It stays loaded, since unloading would wait for all running kernels.
[[nodiscard]] Kernel load(const Source& source, int gpu);

}  // namespace smlease::nvrtc
