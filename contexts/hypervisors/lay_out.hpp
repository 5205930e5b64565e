#pragma once

#include <smlease/partition/ledger.hpp>

#include <vector>

namespace smlease::detail {

struct Claim {
  int size = 0;
  int min = 0;
  int max = 0;
};

/// Cuts `units` into consecutive leases, one for each claim. The first and the last lie at the ends, where green
/// contexts of every size are at hand. Each cut moves to the nearest start of a group, if the limits allow that.
[[nodiscard]] std::vector<Units> lay_out(const Units& units, const std::vector<Claim>& claims,
                                         const Units& group_starts);

}  // namespace smlease::detail
