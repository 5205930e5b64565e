#pragma once

#include <smlease/common/threading/spin.hpp>
#include <smlease/partition/domain/domain.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace smlease::detail {

/// What a runtime holds, as an entry in the ledger that a user's processes share. A runtime worked without that ledger
/// before it took part, so it never fails for it: it says so once, and goes on alone. For one thread at a time.
class RuntimeTenant {
 public:
  /// Null if the process has no domain, or is under `smlease exec` and so within a lease already.
  [[nodiscard]] static std::unique_ptr<RuntimeTenant> join();

  explicit RuntimeTenant(const std::string& domain);
  RuntimeTenant(const RuntimeTenant&) = delete;
  RuntimeTenant& operator=(const RuntimeTenant&) = delete;
  ~RuntimeTenant();

  /// Those of other processes. One that has ended without a word may be listed for a tenth of a second more.
  [[nodiscard]] const std::vector<Tenant>& others();

  /// Publishes what `choose` returns, which is nothing if it takes nothing new. That is given what the others hold, and
  /// is called again if one of them has chosen at the same time. If it throws, nothing changes.
  void claim(const std::function<std::optional<Holdings>(const Holdings& taken)>& choose);

  /// For a change that it has no choice in.
  void publish(Holdings holdings);

 private:
  Domain domain_;
  Tenant self_;
  Domain::Membership membership_;
  std::uint64_t generation_ = 0;
  Clock::time_point read_at_;
  std::vector<Tenant> others_;
  Holdings taken_;
};

}  // namespace smlease::detail
