#include <smlease/partition/domain/tenant.hpp>

#include <smlease/common/text.hpp>

#include <fmt/core.h>

#include <cstdlib>
#include <sstream>

namespace smlease::detail {

SmSet Holdings::sms_on(const std::string& gpu) const {
  const auto found = sms.find(gpu);
  return found == sms.end() ? SmSet() : found->second;
}

Holdings& Holdings::operator|=(const Holdings& other) {
  cpus = cpus | other.cpus;
  for (const auto& [gpu, more] : other.sms) sms[gpu] = sms[gpu] | more;
  return *this;
}

std::string TenantId::to_string() const { return fmt::format("{}-{}", slot, serial); }

std::optional<TenantId> TenantId::inherited() {
  const char* const value = std::getenv(kVariable);
  std::istringstream text(value != nullptr ? value : "");
  TenantId id;
  char dash = 0;
  return text >> id.slot >> dash >> id.serial ? std::optional(id) : std::nullopt;
}

std::string Tenant::title() const { return fmt::format("{} (process {})", text::quote(name), pid); }

}  // namespace smlease::detail
