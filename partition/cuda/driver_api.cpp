#include <smlease/common/error.hpp>
#include <smlease/partition/cuda/driver_api.hpp>
#include <smlease/partition/cuda/gpu.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

namespace smlease {
namespace {

CUcontext current_context() noexcept {
  CUcontext current = nullptr;
  SMLEASE_CU_ENTRY(cuCtxGetCurrent)(&current);
  return current;
}

std::string explain(CUresult result) {
  if (result == CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER) return "it needs a newer NVIDIA driver";
  const char* name = nullptr;
  const char* meaning = nullptr;
  SMLEASE_CU_ENTRY(cuGetErrorName)(result, &name);
  SMLEASE_CU_ENTRY(cuGetErrorString)(result, &meaning);
  if (name == nullptr || meaning == nullptr) return fmt::format("CUDA error {}", static_cast<int>(result));
  // The driver's own words are "unspecified launch failure".
  if (result == CUDA_ERROR_LAUNCH_FAILED) meaning = "it trapped, or raised another exception";
  return fmt::format("{} ({})", meaning, name);
}

std::string current_gpu() {
  CUdevice device = 0;
  if (SMLEASE_CU_ENTRY(cuCtxGetDevice)(&device) != CUDA_SUCCESS) return "";
  return fmt::format(" on GPU {} ({})", device, device_name(device));
}

}  // namespace

void detail::throw_cuda_error(CUresult result, const char* call) {
  if (is_fault(result)) {
    throw DeviceError(fmt::format("a kernel has failed{}, which ends this process's use of that GPU: {}", current_gpu(),
                                  explain(result)));
  }
  const std::string message = fmt::format("{} failed{}: {}", call, current_gpu(), explain(result));
  if (result == CUDA_ERROR_OUT_OF_MEMORY) throw ResourceError(message);
  throw DeviceError(message);
}

bool is_fault(CUresult result) {
  // By number, as the oldest toolkit lacks their names.
  constexpr auto kContained = static_cast<CUresult>(226);
  constexpr auto kTensorMemoryLeak = static_cast<CUresult>(721);
  constexpr std::array kFaults{kContained,
                               CUDA_ERROR_ECC_UNCORRECTABLE,
                               CUDA_ERROR_NVLINK_UNCORRECTABLE,
                               CUDA_ERROR_ILLEGAL_ADDRESS,
                               CUDA_ERROR_LAUNCH_TIMEOUT,
                               CUDA_ERROR_ASSERT,
                               CUDA_ERROR_HARDWARE_STACK_ERROR,
                               CUDA_ERROR_ILLEGAL_INSTRUCTION,
                               CUDA_ERROR_MISALIGNED_ADDRESS,
                               CUDA_ERROR_INVALID_ADDRESS_SPACE,
                               CUDA_ERROR_INVALID_PC,
                               CUDA_ERROR_LAUNCH_FAILED,
                               kTensorMemoryLeak,
                               CUDA_ERROR_MPS_CLIENT_TERMINATED,
                               CUDA_ERROR_EXTERNAL_DEVICE};
  return std::ranges::find(kFaults, result) != kFaults.end();
}

std::string device_name(CUdevice device) {
  std::array<char, 256> name{"unknown"};
  SMLEASE_CU_ENTRY(cuDeviceGetName)(name.data(), static_cast<int>(name.size()), device);
  return name.data();
}

std::string device_uuid(CUdevice device) {
  CUuuid uuid{};
  SMLEASE_CU(cuDeviceGetUuid_v2, &uuid, device);
  std::string text = "GPU";
  for (int i = 0; i < std::ssize(uuid.bytes); ++i) {
    const bool starts_field = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
    text += fmt::format("{}{:02x}", starts_field ? "-" : "", static_cast<unsigned char>(uuid.bytes[i]));
  }
  return text;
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

ContextScope::ContextScope(CUcontext context) noexcept
    : pushed_(current_context() != context && SMLEASE_CU_ENTRY(cuCtxPushCurrent)(context) == CUDA_SUCCESS) {
  SMLEASE_CU_ENTRY(cuThreadExchangeStreamCaptureMode)(&capture_mode_);
}

ContextScope::~ContextScope() {
  SMLEASE_CU_ENTRY(cuThreadExchangeStreamCaptureMode)(&capture_mode_);
  CUcontext popped = nullptr;
  if (pushed_) SMLEASE_CU_ENTRY(cuCtxPopCurrent)(&popped);
}

void ContextBinding::bind(CUcontext context) {
  thread_ = {};
  displaced_ = current_context();
  if (displaced_ == context) return;
  SMLEASE_CU(cuCtxSetCurrent, context);
  thread_ = std::this_thread::get_id();
  capture_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  SMLEASE_CU_ENTRY(cuThreadExchangeStreamCaptureMode)(&capture_mode_);
}

void ContextBinding::unbind(CUcontext context) noexcept {
  if (std::exchange(thread_, {}) != std::this_thread::get_id()) return;
  SMLEASE_CU_ENTRY(cuThreadExchangeStreamCaptureMode)(&capture_mode_);
  if (current_context() == context) SMLEASE_CU_ENTRY(cuCtxSetCurrent)(displaced_);
}

void EventDeleter::operator()(CUevent event) const noexcept { SMLEASE_CU_ENTRY(cuEventDestroy)(event); }

std::unique_lock<std::mutex> lock_streams() {
  static constinit std::mutex mutex;
  return std::unique_lock(mutex);
}

CUstream create_stream(CUgreenCtx green, int priority) {
  const auto lock = lock_streams();
  CUstream stream = nullptr;
  if (green == nullptr) {
    SMLEASE_CU(cuStreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, priority);
  } else {
    SMLEASE_CU(cuGreenCtxStreamCreate, &stream, green, CU_STREAM_NON_BLOCKING, priority);
  }
  return stream;
}

void StreamDeleter::operator()(CUstream stream) const noexcept {
  const auto lock = lock_streams();
  SMLEASE_CU_ENTRY(cuStreamDestroy)(stream);
}

GpuEvent make_event() {
  CUevent event = nullptr;
  SMLEASE_CU(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  return GpuEvent(event);
}

}  // namespace smlease
