#pragma once

#include <smlease/partition/index_set.hpp>

#include <algorithm>
#include <array>
#include <random>

namespace smlease::testing {

/// Four disjoint ranges in any order. Some are empty, and some SMs may be left over.
inline std::array<SmSet, 4> random_leases(std::mt19937& random, int sms) {
  std::array<int, 5> cuts{0, 0, 0, 0, sms};
  for (int i = 1; i < 4; ++i) cuts[i] = static_cast<int>(random() % (sms + 1));
  std::ranges::sort(cuts);
  std::array<SmSet, 4> leases;
  for (int i = 0; i < 4; ++i) {
    if (random() % 8 != 0) leases[i] = SmSet::range(cuts[i], cuts[i + 1]);
  }
  std::ranges::shuffle(leases, random);
  return leases;
}

/// What each may use if the first two lend and the third borrows. One without lenders or SMs gets what nobody holds.
inline std::array<SmSet, 4> reach_of(std::array<SmSet, 4> leases, int sms) {
  leases[2] = leases[0] | leases[1] | leases[2];
  if (leases[2].empty()) leases[2] = SmSet::range(0, sms) - leases[3];
  return leases;
}

}  // namespace smlease::testing
