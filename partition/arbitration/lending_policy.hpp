#pragma once

#include <smlease/partition/arbitration/ledger.hpp>

#include <span>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// One of those who share a pool, as a lending policy sees it.
struct Party {
  Units kept{};
  Units lendable{};  ///< The most that it may have on loan.
  bool lends = false;
  int borrow_priority = 0;
  bool busy = false;            ///< It has work for its own units.
  bool wants_loan = false;      ///< Some of that work could use a loan.
  std::vector<Units> groups{};  ///< If some of its work needs a whole one of these.
  Units loan{};                 ///< The policy's answer.

  [[nodiscard]] bool is_lender() const { return lends && !kept.empty(); }
};

/// Decides who borrows what. It is asked whenever a party changes, on the path of a reclaim, so it must be quick. The
/// answer may depend on the parties alone: each process that shares a pool works it out for itself.
class LendingPolicy {
 public:
  LendingPolicy() = default;
  LendingPolicy(const LendingPolicy&) = delete;
  LendingPolicy& operator=(const LendingPolicy&) = delete;
  virtual ~LendingPolicy() = default;

  /// Sets each party's `loan`. What lies outside its `lendable` is ignored. Idle parties may have been left out.
  virtual void lend(std::span<Party> parties) const = 0;
};

/// The units of idle lenders go to the borrowers that want them and have the highest priority, in equal parts. One
/// whose part holds none of its `groups` gets a group instead, or all of them might wait for ever.
[[nodiscard]] const LendingPolicy& lending_by_priority();

/// For parties that take turns on a whole device, where any borrower would delay any lender: there is no loan while a
/// lender is busy, and otherwise each borrower of the highest priority gets all that it can have.
[[nodiscard]] const LendingPolicy& lending_in_turns();

}  // namespace smlease::detail

#pragma GCC visibility pop
