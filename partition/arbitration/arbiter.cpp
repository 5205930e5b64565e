#include <smlease/partition/arbitration/arbiter.hpp>

#include <algorithm>
#include <utility>

namespace smlease::detail {
namespace {

template <class Record>
void remember(std::deque<Record>& records, Record record) {
  constexpr std::size_t kMostRecords = 1U << 16U;
  if (records.size() == kMostRecords) records.pop_front();
  records.push_back(std::move(record));
}

}  // namespace

ClientId Arbiter::attach(ClientInfo info) {
  const Terms& terms = ledger_.terms(info.holder);
  const ClientId client{++clients_attached_};
  Account& account = accounts_[client] = {.id = client,
                                          .info = std::move(info),
                                          .trades = terms.lends || terms.borrows,
                                          .party = {.lends = terms.lends, .borrow_priority = terms.borrow_priority}};
  by_holder_.emplace(account.info.holder, &account);
  read_ledger(account);
  rebalance(Cause::loan);
  return client;
}

void Arbiter::detach(ClientId client) {
  Account& account = accounts_.at(client);
  publish(account, {}, {}, Cause::resize);
  std::erase(active_, &account);
  auto entry = by_holder_.lower_bound(account.info.holder);
  while (entry->second != &account) ++entry;
  by_holder_.erase(entry);
  accounts_.erase(client);
  rebalance(Cause::loan);
}

GrantVersion Arbiter::adopt(Ledger& ledger, std::span<const HolderId> changed) {
  std::swap(ledger_, ledger);
  const GrantVersion adopted = ++version_;
  if (ledger_.tolerance() != ledger.tolerance()) {
    for (auto& [client, account] : accounts_) activate(account);
  }
  for (const HolderId holder : changed) {
    for (auto [entry, end] = by_holder_.equal_range(holder); entry != end; ++entry) read_ledger(*entry->second);
  }
  // A loan that is on its way back may now belong to someone who has not agreed to overlap with it.
  for (Account* const account : active_) {
    for (Revocation& revocation : account->revocations) {
      if (!revocation.exclusive_since) revocation.exclusive_since = adopted;
    }
  }
  rebalance(Cause::resize);
  return version_;
}

void Arbiter::activate(Account& account) {
  const auto place = std::ranges::lower_bound(active_, account.id, {}, &Account::id);
  if (place == active_.end() || *place != &account) active_.insert(place, &account);
}

void Arbiter::read_ledger(Account& account) {
  account.party.kept = ledger_.kept(account.info.holder) & account.info.scope;
  account.party.lendable = ledger_.lendable(account.info.holder);
  activate(account);
}

void Arbiter::busy(ClientId client, Demand demand) { count_users(client, demand, 1); }
void Arbiter::idle(ClientId client, Demand demand) { count_users(client, demand, -1); }

void Arbiter::count_users(ClientId client, Demand demand, int change) {
  Account& account = accounts_.at(client);
  Party& party = account.party;
  activate(account);
  account.users += change;
  if (demand == Demand::loan_too) account.borrowing_users += change;

  const std::pair before(party.busy, party.wants_loan);
  party.busy = account.users > 0;
  party.wants_loan = account.borrowing_users > 0;
  const bool freed = !party.busy && end_revocations(account, version_);
  if (freed || (account.trades && before != std::pair(party.busy, party.wants_loan))) rebalance(Cause::loan);
}

void Arbiter::need_groups(ClientId client, std::vector<Units> groups) {
  accounts_.at(client).party.groups = std::move(groups);
  rebalance(Cause::loan);
}

void Arbiter::vacated(ClientId client, GrantVersion version) {
  if (end_revocations(accounts_.at(client), version)) rebalance(Cause::loan);
}

// Says whether that has freed units for others.
bool Arbiter::end_revocations(Account& account, GrantVersion version) {
  bool freed = false;
  std::erase_if(account.revocations, [&](const Revocation& revocation) {
    if (revocation.version > version) return false;
    if (revocation.is_reclaim) {
      remember(account.reclaims, {revocation.time, std::chrono::steady_clock::now() - revocation.time});
    }
    freed |= revocation.exclusive_since.has_value();
    return true;
  });
  return freed;
}

// The policy takes a span, so the busy parties are moved there and back.
void Arbiter::decide_loans() {
  busy_parties_.clear();
  busy_parties_.reserve(active_.size());
  for (Account* const account : active_) {
    account->party.loan = {};
    if (account->users > 0) busy_parties_.push_back(std::move(account->party));
  }
  policy_.lend(busy_parties_);
  for (auto party = busy_parties_.begin(); Account* const account : active_) {
    if (account->users > 0) account->party = std::move(*party++);
  }
}

// Those who lose units go first, so that what they have yet to vacate is known when the others gain.
void Arbiter::rebalance(Cause cause) {
  decide_loans();
  for (Account* const account : active_) {
    Party& party = account->party;
    party.loan = std::move(party.loan) & party.lendable;
    const Units has = account->grant.usable();
    const Units due = party.kept | party.loan;
    const bool only_gains = due != has && due.contains(has);
    if (!only_gains) publish(*account, party.kept & has, party.loan & has, cause);
  }
  for (Account* const account : active_) {
    const Party& party = account->party;
    const Units has = account->grant.usable();
    if (has.contains(party.kept | party.loan)) continue;
    const Units occupied = still_occupied(*account) - has;
    publish(*account, party.kept - occupied, party.loan - occupied, cause);
  }
}

Units Arbiter::still_occupied(const Account& except) const {
  Units occupied;
  for (const Account* const account : active_) {
    for (const Revocation& revocation : account->revocations) {
      if (account != &except && revocation.exclusive_since) occupied = std::move(occupied) | revocation.units;
    }
  }
  return occupied;
}

void Arbiter::publish(Account& account, Units own, Units loan, Cause cause) {
  const Party& party = account.party;
  Grant& grant = account.grant;
  Units reach = party.kept | party.lendable;
  const bool moved = own != grant.own || loan != grant.loan;
  if (!moved && party.kept == grant.kept && reach == grant.reach && ledger_.tolerance() == grant.tolerance) return;

  Units lost = grant.usable() - own - loan;
  grant = {.version = ++version_,
           .revoked = grant.revoked,
           .own = std::move(own),
           .loan = std::move(loan),
           .kept = party.kept,
           .reach = std::move(reach),
           .tolerance = ledger_.tolerance(),
           .since = std::chrono::steady_clock::now()};
  account.changed = true;
  if (moved)
    remember(history_, {grant.since, account.info.name, account.info.device, SmSet(grant.own), SmSet(grant.loan)});
  if (lost.empty() || !party.busy) return;
  grant.revoked = version_;
  if (cause == Cause::loan && account.revocations.size() >= kMostOpenRevocations &&
      !account.revocations.back().exclusive_since) {
    Revocation& last = account.revocations.back();
    last.units = std::move(last.units) | lost;
    last.version = version_;
    return;
  }
  account.revocations.push_back({.units = std::move(lost),
                                 .version = version_,
                                 .time = grant.since,
                                 .is_reclaim = cause == Cause::loan && party.wants_loan,
                                 .exclusive_since = cause == Cause::resize ? std::optional(version_) : std::nullopt});
}

GrantVersion Arbiter::in_effect_up_to() const {
  GrantVersion latest = version_;
  for (const Account* const account : active_) {
    for (const Revocation& revocation : account->revocations) {
      if (revocation.exclusive_since) latest = std::min(latest, *revocation.exclusive_since - 1);
    }
  }
  return latest;
}

}  // namespace smlease::detail
