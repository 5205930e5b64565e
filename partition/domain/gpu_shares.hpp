#pragma once

#include <smlease/partition/arbitration/lending_policy.hpp>
#include <smlease/partition/domain/tenant.hpp>
#include <smlease/partition/throttle.hpp>

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// How the tenants of a domain share one GPU. Passive: each process works it out for itself from the same ledger.
///
/// A program gets whole groups of SMs. One that leases none may use those that nobody holds.
class GpuShares {
 public:
  struct Gpu {
    std::string uuid;
    std::vector<SmSet> groups;
  };

  /// What stays the same for a tenant until the ledger changes.
  struct Terms {
    SmSet own{};
    SmSet reach{};  ///< With all that it may borrow.
    Throttle throttle = Throttle::none;
    bool holds_others = false;  ///< Others need to know when it is busy.
    friend bool operator==(const Terms&, const Terms&) = default;
  };

  /// `present` are the serials of the tenants that have started to use the GPU. `side_by_side` says that MPS lets them
  /// run at the same time; otherwise processes take turns on the whole GPU, whichever SMs they have.
  GpuShares(Gpu gpu, std::span<const Tenant> tenants, std::span<const std::uint64_t> present, bool side_by_side);

  [[nodiscard]] std::size_t size() const { return parties_.size(); }

  /// The position of a tenant in the list that this was made from.
  [[nodiscard]] std::optional<std::size_t> find(std::uint64_t serial) const;

  [[nodiscard]] const Terms& terms(std::size_t tenant) const { return terms_[tenant]; }

  void set_busy(std::size_t tenant, bool busy) { parties_[tenant].busy = busy; }

  /// The SMs that a tenant may borrow if it has work now.
  [[nodiscard]] SmSet loan(std::size_t tenant);

 private:
  [[nodiscard]] Terms work_out_terms(std::size_t tenant, const Units& unheld) const;
  [[nodiscard]] SmSet to_sms(const Units& groups) const;

  Gpu gpu_;
  bool side_by_side_;
  std::vector<std::uint64_t> serials_;
  std::vector<bool> present_;
  std::vector<bool> borrows_;
  std::vector<Party> parties_;  // Their units are groups.
  std::vector<Terms> terms_;
};

}  // namespace smlease::detail

#pragma GCC visibility pop
