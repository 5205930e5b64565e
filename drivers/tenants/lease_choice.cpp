#include <smlease/drivers/tenants/lease_choice.hpp>

#include <smlease/common/error.hpp>
#include <smlease/drivers/cpu/core_units.hpp>

#include <fmt/format.h>

#include <array>
#include <vector>

namespace smlease::detail {
namespace {

template <class Held>
std::string name_holders(std::span<const Tenant> tenants, Held held) {
  std::vector<std::string> holders;
  for (const Tenant& tenant : tenants) {
    if (!held(tenant).empty()) holders.push_back(fmt::format("{} holds {}", tenant.title(), held(tenant).to_string()));
  }
  return fmt::format("{}", fmt::join(holders, ", and "));
}

// Empty only if none were asked for.
Units choose_units(Ledger ledger, const Units& own, const Units& taken, const Amount<Units>& amount,
                   const std::string& holders) try {
  constexpr HolderId kOthers{1};
  constexpr HolderId kSelf{2};
  ledger.open(kOthers, {});
  ledger.open(kSelf, {});
  ledger.assign(std::array{Ledger::Ask{kOthers, taken - own}, Ledger::Ask{kSelf, own}});
  ledger.assign(std::array{Ledger::Ask{kSelf, amount}});
  const bool got_none = std::holds_alternative<All>(amount.value) && ledger.owned(kSelf).empty();
  if (got_none) ledger.assign(std::array{Ledger::Ask{kSelf, 1}});  // Refuses in the usual words.
  return ledger.owned(kSelf);
} catch (const ResourceError& error) {
  if (holders.empty()) throw;
  throw ResourceError(fmt::format("{}; {}", error.what(), holders));
}

}  // namespace

std::string name_core_holders(std::span<const Tenant> tenants) {
  return name_holders(tenants, [](const Tenant& tenant) { return tenant.reserved.cpus; });
}

CpuSet choose_cpus(const Tenant& self, std::span<const Tenant> others, const Amount<CpuSet>& cpus,
                   const Machine& machine) {
  CpuSet taken = all_cpus(machine) - self.allowed_cpus;
  for (const Tenant& other : others) taken = taken | other.reserved.cpus;
  return to_cpus(choose_units(core_ledger(machine), to_units(self.lease.cpus, machine), to_units(taken, machine),
                              core_units(cpus, machine), name_core_holders(others)),
                 machine);
}

SmSet choose_sms(const Tenant& self, std::span<const Tenant> others, const Amount<SmSet>& sms,
                 const GpuShares::Gpu& gpu) {
  const auto held = [&](const Tenant& tenant) { return tenant.reserved.sms_on(gpu.uuid); };
  SmSet taken;
  for (const Tenant& other : others) taken = taken | held(other);
  const Ledger ledger("SMs", {gpu.groups.begin(), gpu.groups.end()});
  const SmSet chosen(choose_units(ledger, Units(self.lease.sms_on(gpu.uuid)), Units(taken), in_units(sms),
                                  name_holders(others, held)));
  SmSet whole;
  for (const SmSet& group : gpu.groups) {
    if (chosen.contains(group)) whole = whole | group;
  }
  if (!whole.empty() || chosen.empty()) return whole;
  throw ResourceError(fmt::format("a program needs whole groups of SMs, such as {}, and SMs {} hold none",
                                  gpu.groups.front().to_string(), chosen.to_string()));
}

}  // namespace smlease::detail
