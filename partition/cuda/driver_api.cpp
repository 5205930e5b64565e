#include <smlease/common/error.hpp>
#include <smlease/partition/cuda/driver_api.hpp>
#include <smlease/partition/cuda/gpu.hpp>

#include <dlfcn.h>
#include <fmt/core.h>

namespace smlease {

void* detail::find_driver_symbol(const char* name) noexcept {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  return driver != nullptr ? dlsym(driver, name) : nullptr;
}

void detail::throw_cuda_error(CUresult result, const char* call) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  SMLEASE_CU_ENTRY(cuGetErrorName)(result, &name);
  SMLEASE_CU_ENTRY(cuGetErrorString)(result, &meaning);
  const std::string message = name != nullptr && meaning != nullptr
                                  ? fmt::format("{} failed: {} ({})", call, meaning, name)
                                  : fmt::format("{} failed with CUDA error {}", call, static_cast<int>(result));
  if (result == CUDA_ERROR_OUT_OF_MEMORY) throw ResourceError(message);
  throw DeviceError(message);
}

int device_attribute(CUdevice device, CUdevice_attribute attribute) {
  int value = 0;
  SMLEASE_CU(cuDeviceGetAttribute, &value, attribute, device);
  return value;
}

bool is_idle(CUstream stream) {
  const CUresult result = SMLEASE_CU_ENTRY(cuStreamQuery)(stream);
  if (result == CUDA_ERROR_NOT_READY) return false;
  check_cuda(result, "work on the GPU");
  return true;
}

ContextScope::ContextScope(CUcontext context) noexcept {
  CUcontext current = nullptr;
  SMLEASE_CU_ENTRY(cuCtxGetCurrent)(&current);
  pushed_ = current != context && SMLEASE_CU_ENTRY(cuCtxPushCurrent)(context) == CUDA_SUCCESS;
}

ContextScope::~ContextScope() {
  CUcontext popped = nullptr;
  if (pushed_) SMLEASE_CU_ENTRY(cuCtxPopCurrent)(&popped);
}

void EventDeleter::operator()(CUevent event) const noexcept { SMLEASE_CU_ENTRY(cuEventDestroy)(event); }

void StreamDeleter::operator()(CUstream stream) const noexcept { SMLEASE_CU_ENTRY(cuStreamDestroy)(stream); }

GpuEvent make_event() {
  CUevent event = nullptr;
  SMLEASE_CU(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  return GpuEvent(event);
}

}  // namespace smlease
