// The driver functions that the interposer exports. The loader finds all others in the real driver, which it links.

// With this, cuda.h declares every version of every function, each under the name that the driver exports.
#define __CUDA_API_VERSION_INTERNAL
#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>

#include <smlease/drivers/cuda/interposer/hooks.hpp>

#include <string_view>
#include <unordered_map>

namespace {

constexpr bool has_per_thread_default(std::string_view name) {
  return name.ends_with("_ptsz") || name.ends_with("_ptds");
}

}  // namespace

#define SMLEASE_UNPACK(...) __VA_ARGS__
#define SMLEASE_HOOK(hook, name, parameters, arguments)                                                                \
  extern "C" [[gnu::visibility("default")]] CUresult name parameters {                                                 \
    using Real = smlease::interposer::hooks::Real<decltype(name)>;                                                     \
    constexpr bool kPerThread = has_per_thread_default(#name);                                                         \
    return smlease::interposer::hooks::hook(                                                                           \
        Real{SMLEASE_CU_ENTRY(name), kPerThread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY}, SMLEASE_UNPACK arguments); \
  }
#include "hooked_functions.inc"
#undef SMLEASE_HOOK

// The driver knows best which version a caller needs, so a hook is chosen by the address that it has handed out.
void* smlease::interposer::hooks::hook_for(void* real_function) {
#define SMLEASE_HOOK(hook, name, parameters, arguments) \
  {detail::find_driver_symbol(#name), reinterpret_cast<void*>(&(name))},
  static const auto& by_address = *new std::unordered_map<void*, void*>{
#include "hooked_functions.inc"
  };
  const auto found = by_address.find(real_function);
  return found != by_address.end() ? found->second : real_function;
}
