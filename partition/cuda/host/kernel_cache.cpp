#include <smlease/common/error.hpp>
#include <smlease/partition/cuda/host/kernel_cache.hpp>
#include <smlease/partition/protocol.hpp>

#include <fmt/core.h>

#include <utility>
#include <vector>

namespace smlease::detail {
namespace {

// The CUDA runtime numbers these errors as the driver does.
void check_loading(CUresult result, CUdevice device) {
  if (result == CUDA_SUCCESS || is_fault(result) || result == CUDA_ERROR_OUT_OF_MEMORY ||
      result == CUDA_ERROR_DEINITIALIZED) {
    return check_cuda(result, "loading a kernel");
  }
  throw UsageError(fmt::format(
      "cannot load a kernel (CUDA error {}): the function is not a kernel, or the program has no code for {} that this "
      "driver can load. Add {}{} to CMAKE_CUDA_ARCHITECTURES",
      static_cast<int>(result), device_name(device),
      device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
      device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)));
}

CUkernel resolve(const Kernel& kernel, CUdevice device) {
  if (kernel.resolve == nullptr) return static_cast<CUkernel>(const_cast<void*>(kernel.entry));
  CUkernel handle = nullptr;
  check_loading(static_cast<CUresult>(kernel.resolve(&handle, kernel.entry)), device);
  return handle;
}

int attribute_of(CUfunction function, CUfunction_attribute attribute) {
  int value = 0;
  SMLEASE_CU(cuFuncGetAttribute, &value, attribute, function);
  return value;
}

}  // namespace

LoadedKernel KernelCache::find(const KernelCall& call) {
  const std::tuple key{call.kernel().entry, call.shape().block.volume(), call.shape().shared_bytes};
  std::unique_lock lock(mutex_);
  if (const auto found = loaded_.find(key); found != loaded_.end()) return found->second;
  lock.unlock();
  const LoadedKernel kernel = load(call);
  lock.lock();
  return loaded_.try_emplace(key, kernel).first->second;
}

LoadedKernel KernelCache::load(const KernelCall& call) {
  const std::lock_guard lock(loading_);
  const ContextScope scope(context_);
  LoadedKernel kernel{.handle = resolve(call.kernel(), device_)};
  CUfunction function = nullptr;
  const char* name = nullptr;
  check_loading(SMLEASE_CU_ENTRY(cuKernelGetFunction)(&function, kernel.handle), device_);
  SMLEASE_CU(cuKernelGetName, &name, kernel.handle);

  const auto threads = static_cast<int>(call.shape().block.volume());
  if (const int most = attribute_of(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK); threads > most) {
    throw UsageError(fmt::format(
        "kernel {} cannot run blocks of {} threads: its __launch_bounds__ or its {} registers a thread allow {}", name,
        threads, attribute_of(function, CU_FUNC_ATTRIBUTE_NUM_REGS), most));
  }

  const int static_shared = attribute_of(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  if (call.kernel().marked && static_shared < kWorkerSharedBytes) {
    throw UsageError(fmt::format("kernel {} has SMLEASE_KERNEL_ARGS but no SMLEASE_BEGIN", name));
  }
  const int most_shared =
      device_attribute(device_, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) - static_shared;
  const std::size_t shared = call.shape().shared_bytes;
  kernel.in_step = static_shared > kWorkerSharedBytes || shared > 0;
  if (std::cmp_greater(shared, most_shared)) {
    throw UsageError(fmt::format("kernel {} cannot have {} bytes of dynamic shared memory: {} are left on this GPU",
                                 name, shared, most_shared));
  }
  if (std::cmp_greater(shared, attribute_of(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES))) {
    SMLEASE_CU(cuKernelSetAttribute, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most_shared, kernel.handle,
               device_);
  }

  SMLEASE_CU(cuOccupancyMaxActiveBlocksPerMultiprocessor, &kernel.blocks_per_sm, function, threads, shared);
  if (kernel.blocks_per_sm == 0) {
    throw UsageError(
        fmt::format("no block of kernel {} fits an SM with {} threads and {} bytes of dynamic shared memory", name,
                    threads, shared));
  }
  return kernel;
}

void launch_kernel(CUkernel kernel, const KernelCall& call, void* first, const Placement& placement) {
  thread_local std::vector<void*> arguments;
  arguments.assign(1, first);
  call.list_arguments(arguments);

  CUlaunchAttribute overlap{};
  overlap.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  overlap.value.programmaticStreamSerializationAllowed = 1;
  const auto narrow = [](auto size) { return static_cast<unsigned>(size); };
  const Extent& block = call.shape().block;
  const CUlaunchConfig configuration{
      .gridDimX = narrow(placement.grid.x),
      .gridDimY = narrow(placement.grid.y),
      .gridDimZ = narrow(placement.grid.z),
      .blockDimX = narrow(block.x),
      .blockDimY = narrow(block.y),
      .blockDimZ = narrow(block.z),
      .sharedMemBytes = narrow(call.shape().shared_bytes),
      .hStream = placement.stream,
      .attrs = &overlap,
      .numAttrs = placement.overlaps ? 1U : 0U,
  };
  SMLEASE_CU(cuLaunchKernelEx, &configuration, reinterpret_cast<CUfunction>(kernel), arguments.data(), nullptr);
}

}  // namespace smlease::detail
