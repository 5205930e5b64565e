#pragma once

#include <smlease/common/counter.hpp>
#include <smlease/partition/arbitration/ledger.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// Counts the changes that one arbiter has made.
using GrantVersion = Counter<struct GrantKind>;

/// What a client may use of a device just now.
struct Grant {
  GrantVersion version{};
  GrantVersion revoked{};  ///< The latest version that took units away while the client was busy.
  Units own{};
  Units loan{};
  Units kept{};                          ///< Its own, and those that their last holder has yet to leave.
  Units reach{};                         ///< All that it could get without a resize.
  std::chrono::nanoseconds tolerance{};  ///< Of the strictest lender.
  std::chrono::steady_clock::time_point since{};

  [[nodiscard]] bool keeps_any() const { return !kept.empty(); }
  [[nodiscard]] Units usable() const { return own | loan; }
};

/// A loan may come and go any number of times during one long task. Beyond this many, the last reclaim stands for all.
inline constexpr std::size_t kMostOpenRevocations = 16;

/// What a client's work can make use of.
enum class Demand : std::uint8_t { own_units, loan_too };

}  // namespace smlease::detail

#pragma GCC visibility pop
