#include <smlease/common/error.hpp>
#include <smlease/partition/cuda/gpu_lease.hpp>
#include <smlease/partition/cuda/host/lease_state.hpp>

#include <fmt/core.h>

namespace smlease {
namespace {

void check_sms(const Gpu& gpu, const SmSet& sms) {
  if (sms.empty() || (sms.front() >= 0 && sms.back() < gpu.sm_count())) return;
  throw ResourceError(
      fmt::format("cannot lease SMs {}: {} has SMs {}", sms.to_string(), gpu.name(), gpu.sms().to_string()));
}

}  // namespace

GpuLease::GpuLease(Gpu& gpu, const SmSet& sms) : gpu_(gpu) {
  check_sms(gpu, sms);
  const ContextScope scope(gpu.context());
  gpu.state_->green.prepare(sms);
  state_ = std::make_unique<detail::LeaseState>(*gpu.state_);
  state_->resize(sms);
}

GpuLease::~GpuLease() = default;

SmSet GpuLease::sms() const { return state_->sms(); }

Epoch GpuLease::resize(const SmSet& sms) {
  check_sms(gpu_, sms);
  return state_->resize(sms);
}

bool GpuLease::vacated(Epoch epoch) { return state_->vacated(epoch); }

LeaseCounters GpuLease::counters() const { return state_->counters(); }

}  // namespace smlease
