#include <smlease/drivers/cuda/interposer/cuda_context.hpp>

#include <unistd.h>

#include <cstdlib>
#include <map>
#include <thread>

namespace smlease::interposer {
namespace {

struct Contexts {
  // The driver has started by now, so this handler runs before its own. A forked child has no agents.
  Contexts() {
    std::atexit([] {
      if (getpid() != get().process) return;
      const std::scoped_lock lock(get().mutex);
      for (const auto& [handle, context] : get().by_handle) {
        if (context->lease() != nullptr) context->lease()->stop_using_cuda();
      }
    });
  }

  static Contexts& get() {
    static auto& contexts = *new Contexts;
    return contexts;
  }

  const pid_t process = getpid();
  std::atomic<unsigned> forgotten = 0;  // The driver may give a new context an old one's handle.
  std::mutex mutex;
  std::map<CUcontext, std::unique_ptr<CudaContext>> by_handle;
};

}  // namespace

std::shared_ptr<CUctx_st> active_primary_context(CUdevice device) {
  unsigned flags = 0;
  int active = 0;
  SMLEASE_CU(cuDevicePrimaryCtxGetState, device, &flags, &active);
  if (active == 0) return nullptr;
  CUcontext context = nullptr;
  SMLEASE_CU(cuDevicePrimaryCtxRetain, &context, device);
  return {context, [device](CUcontext) { SMLEASE_CU_ENTRY(cuDevicePrimaryCtxRelease)(device); }};
}

CudaContext& CudaContext::of(CUcontext handle) {
  thread_local struct {
    CUcontext handle = nullptr;
    CudaContext* context = nullptr;
    unsigned forgotten = 0;
  } last;
  Contexts& contexts = Contexts::get();
  if (last.handle == handle && last.forgotten == contexts.forgotten) return *last.context;

  const std::scoped_lock lock(contexts.mutex);
  auto found = contexts.by_handle.find(handle);
  if (found == contexts.by_handle.end()) {
    found = contexts.by_handle.emplace(handle, std::make_unique<CudaContext>(handle)).first;
  }
  last = {handle, found->second.get(), contexts.forgotten};
  return *found->second;
}

void CudaContext::forget(CUcontext handle) {
  Contexts& contexts = Contexts::get();
  const std::scoped_lock lock(contexts.mutex);
  ++contexts.forgotten;
  contexts.by_handle.erase(handle);
}

CudaContext::CudaContext(CUcontext handle) : times(handle), handle_(handle) {
  const ContextScope scope(handle);
  CUdevice device = 0;
  SMLEASE_CU(cuCtxGetDevice, &device);
  if (auto primary = active_primary_context(device); primary.get() == handle) primary_ = std::move(primary);
  if (Tenancy* const tenancy = Tenancy::get())
    lease_ = std::make_unique<ProcessLease>(*tenancy, handle, device, activity);
}

// A call that has gone straight to a stream after its tail had moved would be out of order with its thread's next.
void CudaContext::start_routing() {
  std::call_once(routing_, [this] {
    any_routes_ = true;
    wants_routing_ = true;
    while (activity.in_progress != 0) std::this_thread::yield();
  });
}

}  // namespace smlease::interposer
