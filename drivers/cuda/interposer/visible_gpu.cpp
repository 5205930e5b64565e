#include <smlease/drivers/cuda/interposer/visible_gpu.hpp>

#include <smlease/drivers/cuda/interposer/cuda_context.hpp>
#include <smlease/drivers/cuda/interposer/failure.hpp>
#include <smlease/drivers/cuda/interposer/tenancy.hpp>

namespace smlease::interposer {

CUresult show_sm_count(CUdevice device, int& count) noexcept try {
  if (Tenancy* const tenancy = Tenancy::get()) count = tenancy->visible_sms(device).size();
  return CUDA_SUCCESS;
} catch (...) {
  return result_of_failure(CU_STREAM_LEGACY);
}

// The program's own green contexts are then split off its lease's. Only a context's resource can be split again.
CUresult show_sms(CUdevice device, CUdevResource& resource) noexcept try {
  Tenancy* const tenancy = Tenancy::get();
  if (tenancy == nullptr || std::cmp_equal(tenancy->visible_sms(device).size(), resource.sm.smCount))
    return CUDA_SUCCESS;
  CUcontext primary = nullptr;
  SMLEASE_CU(cuDevicePrimaryCtxRetain, &primary, device);
  const std::shared_ptr<void> release(nullptr,
                                      [&](void* /*none*/) { SMLEASE_CU_ENTRY(cuDevicePrimaryCtxRelease)(device); });
  const detail::GreenContext partition = CudaContext::of(primary).lease()->partition_of(tenancy->visible_sms(device));
  return SMLEASE_CU_ENTRY(cuGreenCtxGetDevResource)(partition, &resource, CU_DEV_RESOURCE_TYPE_SM);
} catch (...) {
  return result_of_failure(CU_STREAM_LEGACY);
}

bool must_hide(std::string_view function, int version) noexcept {
  const auto has = [&](std::string_view word) { return function.find(word) != std::string_view::npos; };
  const bool may_queue =
      function.starts_with("cuLaunch") || has("Memcpy") || has("Memset") || function.ends_with("Async");
  return version > CUDA_VERSION && may_queue && !has("Node") && detail::TenantId::inherited();
}

}  // namespace smlease::interposer
