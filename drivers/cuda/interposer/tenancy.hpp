#pragma once

#include <smlease/partition/cuda/sm_resources.hpp>
#include <smlease/partition/domain/domain.hpp>
#include <smlease/partition/domain/gpu_shares.hpp>

#include <map>
#include <mutex>

namespace smlease::interposer {

/// This process as a part of the tenant that `smlease exec` made. Thread-safe.
class Tenancy {
 public:
  /// Null outside `smlease exec`. Throws if the ledger cannot be used.
  [[nodiscard]] static Tenancy* get();

  [[nodiscard]] const std::string& domain() const { return domain_.name(); }
  [[nodiscard]] const detail::Tenant& tenant() const { return tenant_; }
  [[nodiscard]] const detail::SmResources& resources(CUdevice device);
  [[nodiscard]] detail::GpuShares::Gpu gpu(CUdevice device);

  /// The SMs that the program is told that the GPU has: all that it could use when it first asked. That never changes,
  /// since a library may size a buffer by one answer and a grid by another.
  [[nodiscard]] const SmSet& visible_sms(CUdevice device);

 private:
  explicit Tenancy(detail::TenantId inherited);

  const detail::Domain domain_;
  const detail::Domain::Membership membership_;
  detail::Tenant tenant_;

  std::recursive_mutex mutex_;
  std::map<CUdevice, detail::SmResources> resources_;
  std::map<CUdevice, SmSet> visible_sms_;
};

}  // namespace smlease::interposer
