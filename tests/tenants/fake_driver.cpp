// A libcuda.so.1 with one GPU of four groups of 8 SMs, and as much of the driver as the interposer and its tests call.
#include "fake_gpu.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <string>

using namespace smlease::testing;

namespace {

FakeGpu& gpu() { return FakeGpu::get(); }

std::vector<CUcontext>& context_stack() {
  thread_local std::vector<CUcontext> stack{nullptr};
  return stack;
}

CUresult queue(CUstream stream, std::function<bool()> run) {
  const auto lock = gpu().lock();
  gpu().queue(gpu().stream(stream), std::move(run));
  return CUDA_SUCCESS;
}

template <class Value>
CUresult answer(Value* out, std::type_identity_t<Value> value) {
  *out = value;
  return CUDA_SUCCESS;
}

CUresult launch(CUfunction function, unsigned cooperative_blocks, CUstream handle, void** arguments) {
  const auto lock = gpu().lock();
  CUstream_st& stream = gpu().stream(handle);
  const int sms = stream.green != nullptr ? stream.green->sms : kFakeSms;
  if (std::cmp_greater(cooperative_blocks, sms)) return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
  const std::uint64_t argument = *static_cast<std::uint64_t*>(arguments[0]);
  if (stream.capture != nullptr) return capture_kernel(stream, function, argument), CUDA_SUCCESS;
  gpu().queue(stream, [=] { return reinterpret_cast<FakeKernel*>(function)(argument, sms); });
  return CUDA_SUCCESS;
}

CUdevResource sm_resource(unsigned count) {
  CUdevResource resource{};
  resource.type = CU_DEV_RESOURCE_TYPE_SM;
  resource.sm.smCount = count;
  return resource;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

// Devices and contexts

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return ordinal == 0 ? answer(device, 0) : CUDA_ERROR_INVALID_DEVICE;
}
CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice) { return answer(uuid, CUuuid{"a fake GPU"}); }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  if (attribute == CU_DEVICE_ATTRIBUTE_MPS_ENABLED)
    return answer(value, std::getenv("CUDA_MPS_PIPE_DIRECTORY") != nullptr);
  return answer(value, kFakeSms);
}
CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned*, int* active) { return answer(active, 1); }
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) { return answer(context, gpu().primary()); }
CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxReset(CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxGetCurrent(CUcontext* context) { return answer(context, context_stack().back()); }
CUresult cuCtxPushCurrent(CUcontext context) { return context_stack().push_back(context), CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext*) { return context_stack().pop_back(), CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice* device) { return answer(device, 0); }
CUresult cuCtxSynchronize() {
  auto lock = gpu().lock();
  return gpu().await(lock, gpu().unfinished()), CUDA_SUCCESS;
}

// The real one gives the entry point of a version and a kind of default stream. This knows two of them.
CUresult cuGetProcAddress(const char* name, void** function, int, cuuint64_t flags, CUdriverProcAddressQueryResult*) {
  const std::string symbol = name + std::string(flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ? "_ptsz" : "");
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&gpu), &self);
  return answer(function, dlsym(dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD), symbol.c_str()));
}

// Green contexts

CUresult cuDeviceGetDevResource(CUdevice, CUdevResource* resource, CUdevResourceType) {
  return answer(resource, sm_resource(kFakeSms));
}
CUresult cuDevSmResourceSplitByCount(CUdevResource* parts, unsigned* count, const CUdevResource*, CUdevResource*,
                                     unsigned, unsigned) {
  if (parts != nullptr) std::fill_n(parts, *count, sm_resource(8));
  return answer(count, kFakeSms / 8);
}
CUresult cuDevResourceGenerateDesc(CUdevResourceDesc* description, CUdevResource*, unsigned count) {
  return answer(description, reinterpret_cast<CUdevResourceDesc>(std::uintptr_t{count} * 8));
}
CUresult cuGreenCtxCreate(CUgreenCtx* green, CUdevResourceDesc description, CUdevice, unsigned) {
  return answer(green, new CUgreenCtx_st{{static_cast<int>(reinterpret_cast<std::uintptr_t>(description))}});
}
CUresult cuGreenCtxDestroy(CUgreenCtx green) { return delete green, CUDA_SUCCESS; }
CUresult cuCtxFromGreenCtx(CUcontext* context, CUgreenCtx green) { return answer(context, green); }

// Streams

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int) {
  const auto lock = gpu().lock();
  return answer(stream, gpu().make_stream(nullptr, flags != CU_STREAM_NON_BLOCKING));
}
CUresult cuGreenCtxStreamCreate(CUstream* stream, CUgreenCtx green, unsigned, int) {
  const auto lock = gpu().lock();
  return answer(stream, gpu().make_stream(green, false));
}
CUresult cuStreamDestroy(CUstream) { return CUDA_SUCCESS; }
CUresult cuStreamGetFlags(CUstream stream, unsigned* flags) {
  return answer(flags, stream->blocking ? 0 : CU_STREAM_NON_BLOCKING);
}
CUresult cuStreamGetPriority(CUstream, int* priority) { return answer(priority, 0); }
CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext* context, CUgreenCtx* green) {
  *green = stream->green;
  return answer(context, gpu().primary());
}
CUresult cuStreamSynchronize(CUstream stream) {
  auto lock = gpu().lock();
  return gpu().await(lock, {gpu().queue(gpu().stream(stream), [] { return true; })}), CUDA_SUCCESS;
}
CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned) {
  return queue(stream, [=] { return *reinterpret_cast<std::atomic<cuuint32_t>*>(address) == value; });
}

// Events

CUresult cuEventCreate(CUevent* event, unsigned) { return answer(event, new CUevent_st); }
CUresult cuEventDestroy(CUevent event) {
  const auto lock = gpu().lock();
  return delete event, CUDA_SUCCESS;
}
CUresult cuEventRecord(CUevent event, CUstream stream) {
  const auto lock = gpu().lock();
  return event->steps = {gpu().queue(gpu().stream(stream), [] { return true; })}, CUDA_SUCCESS;
}
CUresult cuCtxRecordEvent(CUcontext, CUevent event) {
  const auto lock = gpu().lock();
  if (gpu().is_capturing()) std::abort();  // The real one spoils the capture.
  return event->steps = gpu().unfinished(), CUDA_SUCCESS;
}
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  const auto lock = gpu().lock();
  return gpu().queue(gpu().stream(stream), [] { return true; }, event->steps), CUDA_SUCCESS;
}
CUresult cuEventQuery(CUevent event) {
  const auto lock = gpu().lock();
  return all_done(event->steps) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  if (cuEventQuery(end) != CUDA_SUCCESS) return CUDA_ERROR_NOT_READY;
  const auto lock = gpu().lock();
  return answer(milliseconds,
                std::chrono::duration<float, std::milli>(end->steps[0]->time - start->steps[0]->time).count());
}

// Memory and launches

CUresult cuMemHostRegister(void*, std::size_t, unsigned) { return CUDA_SUCCESS; }
CUresult cuMemHostUnregister(void*) { return CUDA_SUCCESS; }
CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned) {
  return answer(address, reinterpret_cast<CUdeviceptr>(host));
}
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, std::size_t bytes) {
  auto lock = gpu().lock();
  const auto copy = [=] { return std::memcpy(to, reinterpret_cast<void*>(from), bytes) != nullptr; };
  return gpu().await(lock, {gpu().queue(gpu().stream(nullptr), copy)}), CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                        CUstream stream, void** arguments, void**) {
  return launch(function, 0, stream, arguments);
}
extern "C" CUresult cuLaunchKernel_ptsz(CUfunction function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                        unsigned, CUstream stream, void** arguments, void**) {
  return launch(function, 0, stream != nullptr ? stream : CU_STREAM_PER_THREAD, arguments);
}
extern "C" CUresult cuLaunchOfALaterVersion() { return CUDA_SUCCESS; }
CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments, void**) {
  return launch(function, 0, config->hStream, arguments);
}
CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned blocks, unsigned, unsigned, unsigned, unsigned,
                                   unsigned, unsigned, CUstream stream, void** arguments) {
  return launch(function, blocks, stream, arguments);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
