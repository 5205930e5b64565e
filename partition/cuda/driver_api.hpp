// Calls into the CUDA driver, which is opened at run time so that one binary runs with or without it.
#pragma once

#include <cuda.h>

#include <memory>

/// The driver's function `name`, looked up once, in the version that cuda.h declares. Any function of cuda.h will do.
/// Where the driver or the function is missing, this is one that returns `CUDA_ERROR_NOT_FOUND`.
#define SMLEASE_CU_ENTRY(name)                                                                           \
  ([] {                                                                                                  \
    static const auto entry = ::smlease::detail::find_entry(decltype(&(name)){}, SMLEASE_CU_TEXT(name)); \
    return entry;                                                                                        \
  }())
#define SMLEASE_CU_TEXT(name) #name

/// Calls the driver's function `name` and throws if it fails: `SMLEASE_CU(cuMemAlloc, &address, bytes);`
#define SMLEASE_CU(name, ...) ::smlease::check_cuda(SMLEASE_CU_ENTRY(name)(__VA_ARGS__), #name)

namespace smlease {
namespace detail {

[[nodiscard]] void* find_driver_symbol(const char* name) noexcept;

template <class... Parameters>
[[nodiscard]] auto find_entry(CUresult (* /*type*/)(Parameters...), const char* name) noexcept {
  using Entry = CUresult (*)(Parameters...);
  const Entry missing = [](Parameters...) { return CUDA_ERROR_NOT_FOUND; };
  void* symbol = find_driver_symbol(name);
  return symbol != nullptr ? reinterpret_cast<Entry>(symbol) : missing;
}

[[noreturn]] void throw_cuda_error(CUresult result, const char* call);

}  // namespace detail

/// Throws `ResourceError` when the device is out of memory, and `DeviceError` for any other failure.
inline void check_cuda(CUresult result, const char* call) {
  if (result != CUDA_SUCCESS) detail::throw_cuda_error(result, call);
}

[[nodiscard]] int device_attribute(CUdevice device, CUdevice_attribute attribute);

/// Whether all the stream's work has ended. Throws if the device has failed.
[[nodiscard]] bool is_idle(CUstream stream);

/// Makes a context current and puts the thread's own back afterwards. Nearly free if it is current already.
/// A failure shows in the calls made inside the scope.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context) noexcept;
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  bool pushed_ = false;
};

struct EventDeleter {
  void operator()(CUevent event) const noexcept;
};
using GpuEvent = std::unique_ptr<CUevent_st, EventDeleter>;

/// An event without timing, in the current context.
[[nodiscard]] GpuEvent make_event();

}  // namespace smlease
