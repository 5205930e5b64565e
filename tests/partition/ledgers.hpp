#pragma once

#include <smlease/partition/arbitration/ledger.hpp>
#include <smlease/partition/sm_groups.hpp>

#include <array>
#include <utility>

namespace smlease::testing {

/// Of a GPU whose SMs come in groups of 8.
inline Ledger ledger_of(int sms) {
  const detail::SmGroups groups(sms, sms / 8, 8);
  return {"SMs", {groups.list().begin(), groups.list().end()}};
}

inline Units ask(Ledger& ledger, HolderId holder, Amount<Units> amount) {
  ledger.assign(std::array{Ledger::Ask{holder, std::move(amount)}});
  return ledger.owned(holder);
}

}  // namespace smlease::testing
