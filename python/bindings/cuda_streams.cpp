#include "cuda.hpp"

#include <smlease/partition/cuda/driver_api.hpp>
#include <smlease/partition/cuda/gpu.hpp>

#include <bit>

namespace smlease::python::cuda {
namespace {

CUdevice device_at(int gpu) {
  CUdevice device = 0;
  SMLEASE_CU(cuDeviceGet, &device, gpu);
  return device;
}

/// Null for a stream on the whole device.
CUgreenCtx green_context_of(cudaStream_t stream) {
  CUgreenCtx green = nullptr;
  SMLEASE_CU(cuStreamGetGreenCtx, stream, &green);
  return green;
}

int priority_of(cudaStream_t stream) {
  int priority = 0;
  SMLEASE_CU(cuStreamGetPriority, stream, &priority);
  return priority;
}

}  // namespace

void finish_default_stream(int gpu) {
  CUcontext primary = nullptr;
  SMLEASE_CU(cuDevicePrimaryCtxRetain, &primary, device_at(gpu));
  SMLEASE_CU(cuDevicePrimaryCtxRelease, device_at(gpu));  // The runtime holds it too.
  const ContextScope scope(primary);
  SMLEASE_CU(cuStreamSynchronize, CU_STREAM_LEGACY);
}

std::pair<std::uint64_t, int> partition_of(cudaStream_t stream) {
  return {std::bit_cast<std::uintptr_t>(green_context_of(stream)), priority_of(stream)};
}

std::shared_ptr<CUstream_st> stream_like(cudaStream_t stream) {
  return {create_stream(green_context_of(stream), priority_of(stream)), StreamDeleter{}};
}

}  // namespace smlease::python::cuda
