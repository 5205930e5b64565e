// Finds the CUDA driver, or the interposer that stands in for it.
#include <smlease/partition/cuda/driver_api.hpp>
#include <smlease/partition/interposer.hpp>

#include <dlfcn.h>

namespace smlease {

void* detail::find_driver_symbol(const char* name) noexcept {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  return driver != nullptr ? dlsym(driver, name) : nullptr;
}

detail::Interposer* detail::Interposer::active() {
  static const auto entry = reinterpret_cast<Interposer* (*)()>(find_driver_symbol(kEntryPoint));
  return entry != nullptr ? entry() : nullptr;
}

}  // namespace smlease
