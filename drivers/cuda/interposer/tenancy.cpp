#include <smlease/drivers/cuda/interposer/tenancy.hpp>

#include <smlease/partition/cuda/driver_api.hpp>

#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace smlease::interposer {
namespace {

using detail::Domain;

// A process that has outlived the rest of its tenant without keeping the lease goes on as one that leases nothing.
Domain::Membership rejoin(const Domain& domain, detail::TenantId id) {
  if (auto membership = domain.share(id)) return std::move(*membership);
  return domain.add({.name = program_invocation_short_name, .pid = getpid()});
}

}  // namespace

Tenancy* Tenancy::get() {
  static Tenancy* const tenancy = [] {
    const auto id = detail::TenantId::inherited();
    return id && Domain::chosen_name() ? new Tenancy(*id) : nullptr;
  }();
  return tenancy;
}

Tenancy::Tenancy(detail::TenantId inherited)
    : domain_(Domain::chosen_name().value()), membership_(rejoin(domain_, inherited)) {
  for (const detail::Tenant& tenant : domain_.tenants()) {
    if (tenant.id == membership_.id) tenant_ = tenant;
  }
}

const detail::SmResources& Tenancy::resources(CUdevice device) {
  const std::scoped_lock lock(mutex_);
  return resources_.try_emplace(device, device).first->second;
}

detail::GpuShares::Gpu Tenancy::gpu(CUdevice device) {
  return {device_uuid(device), resources(device).groups().list()};
}

const SmSet& Tenancy::visible_sms(CUdevice device) {
  const std::scoped_lock lock(mutex_);
  if (!visible_sms_.contains(device)) {
    const detail::GpuShares shares(gpu(device), domain_.tenants(), {}, false);
    const SmSet& reach = shares.terms(shares.find(tenant_.id.serial).value()).reach;
    visible_sms_[device] = reach.empty() ? SmSet::range(0, resources(device).groups().sm_count()) : reach;
  }
  return visible_sms_[device];
}

}  // namespace smlease::interposer
