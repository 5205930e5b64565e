#pragma once

#include <smlease/partition/arbitration/grant.hpp>
#include <smlease/partition/arbitration/ledger.hpp>
#include <smlease/partition/arbitration/lending_policy.hpp>
#include <smlease/partition/lease_history.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::detail {

enum class ClientId : std::uint64_t {};

/// A holder's use of one device.
struct ClientInfo {
  HolderId holder{};
  std::string name{};
  int device = 0;
  Units scope{};  ///< The pool's units that are this device.
};

/// Turns one pool's ledger into a grant for each client. It is passive: it takes events, and lists the clients whose
/// grants have changed. It never calls a client or a device. For one thread at a time.
///
/// Units that a resize moves reach their new holder only after the old one has vacated them. A loan that is called back
/// overlaps instead: the lender's kernels are launched at once, and start as the borrower's blocks leave.
///
/// An event takes no time for idle clients that it does not affect.
class Arbiter {
 public:
  explicit Arbiter(Ledger ledger, const LendingPolicy& policy = lending_by_priority())
      : ledger_(std::move(ledger)), policy_(policy) {}

  [[nodiscard]] ClientId attach(ClientInfo info);

  /// The client's work must have ended.
  void detach(ClientId client);

  /// Exchanges `ledger` and the arbiter's, which must differ in no holders but the `changed`. Returns a version for
  /// `in_effect`.
  GrantVersion adopt(Ledger& ledger, std::span<const HolderId> changed);

  /// A client is busy from before it reads the grant for some work until that work has ended. These come in pairs,
  /// which may overlap. An idle client has vacated everything.
  void busy(ClientId client, Demand demand);
  void idle(ClientId client, Demand demand);

  /// From now on, some of the client's work needs a whole one of these.
  void need_groups(ClientId client, std::vector<Units> groups);

  /// The client has left the units that the grants up to `version` took from it.
  void vacated(ClientId client, GrantVersion version);

  /// Calls `visit(client, is_busy)` for each grant that has changed since the last call.
  template <class Visit>
  void take_changes(Visit visit) {
    for (Account* const account : active_) {
      if (std::exchange(account->changed, false)) visit(account->id, account->party.busy);
    }
    std::erase_if(active_, [](const Account* account) {
      return !account->party.busy && account->grant.own == account->party.kept;
    });
  }

  [[nodiscard]] const Ledger& ledger() const { return ledger_; }
  [[nodiscard]] const Grant& grant(ClientId client) const { return accounts_.at(client).grant; }

  /// Whether all that was given up until that `adopt` has been vacated.
  [[nodiscard]] bool in_effect(GrantVersion version) const { return version <= in_effect_up_to(); }
  [[nodiscard]] GrantVersion in_effect_up_to() const;

  /// The most recent ones.
  [[nodiscard]] const std::deque<Reclaim>& reclaims(ClientId client) const { return accounts_.at(client).reclaims; }
  [[nodiscard]] const std::deque<LeaseEvent>& history() const { return history_; }

 private:
  enum class Cause : std::uint8_t { resize, loan };

  /// Units that a busy client has been told to leave.
  struct Revocation {
    Units units;
    GrantVersion version{};
    std::chrono::steady_clock::time_point time;
    bool is_reclaim = false;
    std::optional<GrantVersion> exclusive_since;  // Nobody else gets the units meanwhile, as of this resize.
  };

  struct Account {
    ClientId id{};
    ClientInfo info{};
    bool trades = false;  // It lends or borrows.
    int users = 0;
    int borrowing_users = 0;
    Party party{};
    Grant grant{};
    bool changed = false;
    std::vector<Revocation> revocations{};
    std::deque<Reclaim> reclaims{};
  };

  void activate(Account& account);
  void read_ledger(Account& account);
  void count_users(ClientId client, Demand demand, int change);
  [[nodiscard]] static bool end_revocations(Account& account, GrantVersion version);
  void decide_loans();
  void rebalance(Cause cause);
  [[nodiscard]] Units still_occupied(const Account& except) const;
  void publish(Account& account, Units own, Units loan, Cause cause);

  Ledger ledger_;
  const LendingPolicy& policy_;
  GrantVersion version_{};
  std::uint64_t clients_attached_ = 0;
  std::map<ClientId, Account> accounts_;
  std::multimap<HolderId, Account*> by_holder_;
  // By id: the busy accounts, which alone have loans and revocations, and those that wait for units or have changed.
  std::vector<Account*> active_;
  std::vector<Party> busy_parties_;  // Working space.
  std::deque<LeaseEvent> history_;
};

}  // namespace smlease::detail

#pragma GCC visibility pop
