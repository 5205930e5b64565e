#pragma once

#include <smlease/partition/arbitration/ledger.hpp>

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// How many units a lease should have, and may have.
struct LeaseSize {
  int size = 0;
  int min = 0;
  int max = std::numeric_limits<int>::max();
  bool needs_group = false;  ///< It must hold a whole group.
};

enum class Cuts : std::uint8_t {
  anywhere,
  between_groups,  ///< Each moves to the nearest start of a group that the limits allow, if there is one.
};

/// Cuts `units` into consecutive leases, one for each size. The first and the last lie at the ends, where green
/// contexts of every size are at hand. Empty if the leases cannot all have their least.
[[nodiscard]] std::optional<std::vector<Units>> lay_out(const Units& units, std::vector<LeaseSize> sizes,
                                                        const Units& group_starts, Cuts cuts);

}  // namespace smlease::detail

#pragma GCC visibility pop
