// The interposer's ties to what is around it: the real driver below, and the runtime above.
#include <smlease/common/error.hpp>
#include <smlease/drivers/cuda/interposer/captures.hpp>
#include <smlease/drivers/cuda/interposer/scope.hpp>
#include <smlease/drivers/cuda/interposer/stream_table.hpp>
#include <smlease/partition/cuda/sm_resources.hpp>
#include <smlease/partition/interposer.hpp>

#include <dlfcn.h>

namespace smlease {
namespace {

class RuntimeInterface final : public detail::Interposer {
 public:
  virtual ~RuntimeInterface() = default;

  bool describe_gpu(int ordinal, detail::GpuLayout& layout) noexcept override try {
    CUdevice device = 0;
    SMLEASE_CU(cuInit, 0);
    SMLEASE_CU(cuDeviceGet, &device, ordinal);
    const detail::SmResources resources(device);
    const auto& groups = resources.groups().list();
    layout = {{}, resources.groups().sm_count(), static_cast<int>(groups.size()), groups.front().size()};
    device_uuid(device).copy(layout.uuid.data(), layout.uuid.size() - 1);
    return true;
  } catch (const Error&) {
    return false;
  }

  void exempt(CUstream stream) noexcept override { interposer::StreamTable::get().exempt(stream); }

  int synchronize() noexcept override try {
    interposer::Captures& captures = interposer::Captures::get();
    const GpuEvent end = make_event();
    CUresult result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    const auto record = [&] {
      result = SMLEASE_CU_ENTRY(cuCtxRecordEvent)(interposer::context_of(CU_STREAM_LEGACY).first, end.get());
    };
    while (!captures.unless_any(record) && !captures.any_on_this_thread())
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    return result == CUDA_SUCCESS ? SMLEASE_CU_ENTRY(cuEventSynchronize)(end.get()) : result;
  } catch (const Error&) {
    return SMLEASE_CU_ENTRY(cuCtxSynchronize)();  // The GPU has failed, and this says how.
  }

  detail::LaunchScope* open_scope(detail::Placer& placer, CUstream stream) noexcept override try {
    interposer::KnownStream* const home = interposer::StreamTable::get().find(stream);
    return home != nullptr ? &interposer::Scope::open(placer, *home) : nullptr;
  } catch (const Error&) {
    return nullptr;
  }

  CUstream take_lasting_stream() noexcept override try {
    return interposer::StreamTable::get().take_lasting();
  } catch (const Error&) {
    return nullptr;
  }

  void put_back(CUstream lasting) noexcept override { interposer::StreamTable::get().put_back(lasting); }
};

}  // namespace

// The usual name would find the interposer itself.
void* detail::find_driver_symbol(const char* name) noexcept {
  static void* const driver = dlopen(SMLEASE_REAL_DRIVER, RTLD_NOW);
  return driver != nullptr ? dlsym(driver, name) : nullptr;
}

}  // namespace smlease

extern "C" [[gnu::visibility("default")]] smlease::detail::Interposer* smlease_interposer() {
  static auto& interface = *new smlease::RuntimeInterface;
  return &interface;
}
