#include <smlease/drivers/cuda/libraries.hpp>

#include <smlease/common/error.hpp>
#include <smlease/partition/cuda/driver_api.hpp>

#include <cublas_v2.h>
#include <dlfcn.h>
#include <fmt/core.h>

// cuBLAS is opened on first use, because loading it would slow the start of every program. One that calls cuBLAS
// itself has loaded the same library already.
#define SMLEASE_CUBLAS_ENTRY(name)                                                     \
  ([] {                                                                                \
    static const auto entry = reinterpret_cast<decltype(&(name))>(find_cublas(#name)); \
    return entry;                                                                      \
  }())
#define SMLEASE_CUBLAS(name, ...) check_cublas(SMLEASE_CUBLAS_ENTRY(name)(__VA_ARGS__), #name)

namespace smlease::detail {
namespace {

void* find_cublas(const char* name) {
  const std::string file = fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR);
  void* library = dlopen(file.c_str(), RTLD_LAZY);
  void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
  if (symbol == nullptr) throw DeviceError(fmt::format("cannot load {} from {}", name, file));
  return symbol;
}

void check_cublas(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw DeviceError(fmt::format("{} failed: {}", call, SMLEASE_CUBLAS_ENTRY(cublasGetStatusString)(status)));
}

void* create_cublas() {
  cublasHandle_t handle = nullptr;
  SMLEASE_CUBLAS(cublasCreate_v2, &handle);
  return handle;
}

void set_cublas_stream(void* handle, cudaStream_t stream) {
  SMLEASE_CUBLAS(cublasSetStream_v2, static_cast<cublasHandle_t>(handle), stream);
}

void destroy_cublas(void* handle) { SMLEASE_CUBLAS_ENTRY(cublasDestroy_v2)(static_cast<cublasHandle_t>(handle)); }

}  // namespace

const CudaLibrary kCublas{.create = create_cublas, .set_stream = set_cublas_stream, .destroy = destroy_cublas};

void configure_cublas(cublasHandle_t handle, void* workspace, int sm_target) {
  SMLEASE_CUBLAS(cublasSetWorkspace_v2, handle, workspace, kCublasWorkspaceBytes);
  SMLEASE_CUBLAS(cublasSetSmCountTarget, handle, sm_target);
  SMLEASE_CUBLAS(cublasSetPointerMode_v2, handle, CUBLAS_POINTER_MODE_HOST);
  SMLEASE_CUBLAS(cublasSetMathMode, handle, CUBLAS_DEFAULT_MATH);
  SMLEASE_CUBLAS(cublasSetAtomicsMode, handle, CUBLAS_ATOMICS_NOT_ALLOWED);
}

HandlePool::~HandlePool() {
  const ContextScope scope(context_);
  for (const auto& [library, handle] : idle_) library->destroy(handle);
}

void* HandlePool::take(const CudaLibrary& library) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto idle = idle_.extract(&library)) return idle.mapped();
  }
  const ContextScope scope(context_);
  return library.create();
}

void HandlePool::put_back(const CudaLibrary& library, void* handle) {
  const std::scoped_lock lock(mutex_);
  idle_.emplace(&library, handle);
}

}  // namespace smlease::detail
