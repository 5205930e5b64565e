#pragma once

#include <smlease/drivers/machine.hpp>
#include <smlease/partition/amount.hpp>
#include <smlease/partition/domain/gpu_shares.hpp>

#include <span>

namespace smlease::detail {

// These change a program's lease as a runtime would a context's. They throw `ResourceError`, which names those in the
// way.

[[nodiscard]] CpuSet choose_cpus(const Tenant& self, std::span<const Tenant> others, const Amount<CpuSet>& cpus,
                                 const Machine& machine);

/// The result has only whole groups, which is all that a program can be confined to.
[[nodiscard]] SmSet choose_sms(const Tenant& self, std::span<const Tenant> others, const Amount<SmSet>& sms,
                               const GpuShares::Gpu& gpu);

/// Such as "'serve' (process 4711) holds 0-3".
[[nodiscard]] std::string name_core_holders(std::span<const Tenant> tenants);

}  // namespace smlease::detail
