// Calls into the CUDA driver, which is opened at run time so that one binary runs with or without it.
#pragma once

#include <cuda.h>

#include <memory>
#include <mutex>
#include <string>
#include <thread>

/// The driver's function `name`, looked up once, in the version that cuda.h declares. Any function of cuda.h will do.
/// Where the driver or the function is missing, this is one that fails and asks for a newer driver.
#define SMLEASE_CU_ENTRY(name)                                                                           \
  ([] {                                                                                                  \
    static const auto entry = ::smlease::detail::find_entry(decltype(&(name)){}, SMLEASE_CU_TEXT(name)); \
    return entry;                                                                                        \
  }())
#define SMLEASE_CU_TEXT(name) #name

/// Calls the driver's function `name` and throws if it fails: `SMLEASE_CU(cuMemAlloc, &address, bytes);`
#define SMLEASE_CU(name, ...) ::smlease::check_cuda(SMLEASE_CU_ENTRY(name)(__VA_ARGS__), #name)

#pragma GCC visibility push(default)

namespace smlease {
namespace detail {

[[nodiscard]] void* find_driver_symbol(const char* name) noexcept;

template <class... Parameters>
[[nodiscard]] auto find_entry(CUresult (* /*type*/)(Parameters...), const char* name) noexcept {
  using Entry = CUresult (*)(Parameters...);
  const Entry missing = [](Parameters...) { return CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER; };
  void* symbol = find_driver_symbol(name);
  return symbol != nullptr ? reinterpret_cast<Entry>(symbol) : missing;
}

[[noreturn]] void throw_cuda_error(CUresult result, const char* call);

}  // namespace detail

/// Throws `ResourceError` when the device is out of memory, and `DeviceError` for any other failure. The message
/// names the GPU whose context is current.
inline void check_cuda(CUresult result, const char* call) {
  if (result != CUDA_SUCCESS) detail::throw_cuda_error(result, call);
}

/// Whether `result` reports a fault in a kernel, after which every call on that GPU fails in the same way.
[[nodiscard]] bool is_fault(CUresult result);

[[nodiscard]] std::string device_name(CUdevice device);
/// As nvidia-smi spells it.
[[nodiscard]] std::string device_uuid(CUdevice device);
[[nodiscard]] int device_attribute(CUdevice device, CUdevice_attribute attribute);

/// Whether all the stream's work has ended. Throws if the device has failed.
[[nodiscard]] bool is_idle(CUstream stream);

/// Makes a context current and puts the thread's own back afterwards. Nearly free if it is current already.
/// A failure shows in the calls made inside the scope. Those calls do not spoil a graph that the application is
/// capturing, on this thread or another.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context) noexcept;
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  bool pushed_ = false;
  CUstreamCaptureMode capture_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

/// Like a `ContextScope`, for spans that need not nest or end: it replaces the thread's context instead of covering it.
class ContextBinding {
 public:
  /// Nearly free if `context` is current already.
  void bind(CUcontext context);

  /// Undoes the last `bind`, if this is its thread and nothing else has been made current since.
  void unbind(CUcontext context) noexcept;

 private:
  std::thread::id thread_;
  CUcontext displaced_ = nullptr;
  CUstreamCaptureMode capture_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

/// The driver does not guard a green context against several threads that make or destroy its streams.
[[nodiscard]] std::unique_lock<std::mutex> lock_streams();

/// A non-blocking stream of `green`, or of the current context if that is null. `StreamDeleter` destroys it.
[[nodiscard]] CUstream create_stream(CUgreenCtx green, int priority);

struct EventDeleter {
  void operator()(CUevent event) const noexcept;
};
using GpuEvent = std::unique_ptr<CUevent_st, EventDeleter>;

/// An event without timing, in the current context.
[[nodiscard]] GpuEvent make_event();

}  // namespace smlease

#pragma GCC visibility pop
