#include <smlease/contexts/leasing/arbiter.hpp>

#include <smlease/common/error.hpp>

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

void Arbiter::attach(Station& station) {
  const std::scoped_lock lock(mutex_);
  accounts_.push_back(
      {.station = &station, .enforced = station.lease != nullptr ? Units(station.lease->sms()) : Units()});
  rebalance(Cause::loan);
  enforce(accounts_.back());
}

void Arbiter::detach(Station& station) {
  const std::scoped_lock lock(mutex_);
  station.has_guests = false;
  issue(account_of(station), {}, Cause::resize);
  std::erase_if(accounts_, [&](const Account& account) { return account.station == &station; });
  ledger_.set_busy(station.holder, false);
  rebalance(Cause::loan);
}

Version Arbiter::adopt(const Ledger& ledger, std::chrono::nanoseconds tolerance) {
  const std::scoped_lock lock(mutex_);
  ledger_ = ledger;
  tolerance_ = tolerance;
  ++version_;
  for (Account& account : accounts_) {
    if (account.busy) ledger_.set_busy(account.station->holder, true);
    for (Departure& departure : account.departures) {
      if (departure.blocks_since == 0) departure.blocks_since = version_;
    }
  }
  rebalance(Cause::resize);
  return version_;
}

void Arbiter::set_busy(Station& station, bool busy) {
  const std::scoped_lock lock(mutex_);
  Account& account = account_of(station);
  account.working = busy;
  update_busy(account);
}

void Arbiter::update_busy(Account& account) {
  const bool busy = account.working || std::ranges::any_of(account.visits, &Visit::reclaims);
  if (std::exchange(account.busy, busy) == busy) return;
  ledger_.set_busy(account.station->holder, busy);
  rebalance(Cause::loan);
}

std::optional<Visit> Arbiter::enter(Station& station, bool reclaims) {
  const std::scoped_lock lock(mutex_);
  Account& account = account_of(station);
  const SmLease& lease = *station.lease;
  SmSet sms = lease.library_sms(SmSet(account.grant.own));
  if (sms.empty() && !lease.library_sms(SmSet(ledger_.kept(station.holder))).empty()) return std::nullopt;
  const Visit& visit = account.visits.emplace_back(Visit{++version_, std::move(sms), reclaims});
  update_busy(account);
  return visit;
}

void Arbiter::leave(Station& station, const Visit& visit) {
  const std::scoped_lock lock(mutex_);
  Account& account = account_of(station);
  std::erase_if(account.visits, [&](const Visit& other) { return other.id == visit.id; });
  if (!account.departures.empty()) note_departures();
  update_busy(account);
}

void Arbiter::hold(Station& station, const SmSet& sms) {
  const std::scoped_lock lock(mutex_);
  Account& account = account_of(station);
  account.held = Units(sms);
  enforce_on_departures(account);
}

// For a change to what the station may go on using of the units that it has been told to leave.
void Arbiter::enforce_on_departures(Account& account) {
  enforce(account);
  for (Departure& departure : account.departures) departure.epoch = account.epoch;
}

// Those who lose units go first, so that what they are still leaving is known when the others gain.
void Arbiter::rebalance(Cause cause) {
  std::vector<std::pair<Account*, Grant>> gains;
  for (Account& account : accounts_) {
    const Station& station = *account.station;
    const Units kept = ledger_.kept(station.holder) & station.scope;
    const Units lendable = ledger_.lendable(station.holder);
    Grant next{.own = kept,
               .loan = lendable.empty() ? Units() : ledger_.loan(station.holder),
               .reach = kept | lendable,
               .keeps_any = !kept.empty(),
               .tolerance = tolerance_};
    const Units has = account.grant.own | account.grant.loan;
    if (!has.contains(next.own) || !has.contains(next.loan)) {
      gains.emplace_back(&account, next);
      next.own = std::move(next.own) & has;
      next.loan = std::move(next.loan) & has;
      if ((next.own | next.loan) == has) continue;
    }
    issue(account, std::move(next), cause);
  }
  for (auto& [account, next] : gains) {
    Units occupied;
    for (const Account& other : accounts_) {
      for (const Departure& departure : other.departures) {
        if (&other != account && departure.blocks_since != 0) occupied = std::move(occupied) | departure.units;
      }
    }
    occupied = std::move(occupied) - account->grant.own - account->grant.loan;
    next.own = std::move(next.own) - occupied;
    next.loan = std::move(next.loan) - occupied;
    issue(*account, std::move(next), cause);
  }
}

void Arbiter::issue(Account& account, Grant next, Cause cause) {
  Station& station = *account.station;
  const Grant& old = account.grant;
  const bool moved = next.own != old.own || next.loan != old.loan;
  if (!moved && next.reach == old.reach && next.keeps_any == old.keeps_any && next.tolerance == old.tolerance) return;

  Units gone = (old.own | old.loan) - next.own - next.loan;
  const auto now = Clock::now();
  next.version = ++version_;
  next.since = now;
  station.version = version_;
  // A parent's kernel that is parked here would wait for ever, whatever SMs the parent has.
  if (next.own.empty() && !old.own.empty() && station.has_guests && station.active) {
    account.for_guests = old.own;
    gone = std::move(gone) | old.own;
  }
  account.grant = std::move(next);
  enforce(account);
  if (moved && station.lease != nullptr) {
    remember(history_, {now, station.context, station.device, SmSet(account.grant.own), SmSet(account.grant.loan)});
  }
  if (!station.active && account.visits.empty()) return;
  if (!gone.empty()) {
    account.departures.push_back({.units = std::move(gone),
                                  .version = version_,
                                  .epoch = account.epoch,
                                  .began = now,
                                  .is_reclaim = cause == Cause::loan && account.busy,
                                  .blocks_since = cause == Cause::resize ? version_ : 0});
    station.departing = true;
  }
  station.bell->ring();
}

// The caller may be any context's thread, so a failure is left for the station's own worker.
void Arbiter::enforce(Account& account) try { resize_lease(account); } catch (const DeviceError&) {
  account.station->unenforced = true;
}

void Arbiter::enforce_again(Station& station) {
  const std::scoped_lock lock(mutex_);
  resize_lease(account_of(station));
}

void Arbiter::resize_lease(Account& account) {
  Station& station = *account.station;
  Units allowed = account.grant.own | account.grant.loan | account.held | account.for_guests;
  if (station.lease == nullptr || (allowed == account.enforced && !station.unenforced)) return;
  account.epoch = station.lease->resize(SmSet(allowed));
  account.enforced = std::move(allowed);
  if (!station.unenforced) return;
  for (Departure& departure : account.departures) departure.epoch = account.epoch;
  station.unenforced = false;
}

bool Arbiter::has_left(const Account& account, const Departure& departure) try {
  const Station& station = *account.station;
  for (const Visit& visit : account.visits) {
    if (visit.id < departure.version && !(Units(visit.sms) & departure.units).empty()) return false;
  }
  if (!account.for_guests.empty()) return false;
  if (!station.active) return true;
  if (station.library_version < departure.version) return false;
  if (station.unenforced) return !station.launched;
  return station.lease == nullptr || station.lease->vacated(departure.epoch);
} catch (const DeviceError&) {
  return !account.station->launched;
}

void Arbiter::note_departures() {
  bool freed = false;
  for (Account& account : accounts_) {
    if (!account.for_guests.empty() && !(account.station->has_guests && account.grant.own.empty())) {
      account.for_guests = {};
      enforce_on_departures(account);
    }
    auto& departures = account.departures;
    auto next = departures.begin();
    for (; next != departures.end() && has_left(account, *next); ++next) {
      if (next->is_reclaim) remember(account.reclaims, {next->began, Clock::now() - next->began});
      freed |= next->blocks_since != 0;
    }
    departures.erase(departures.begin(), next);
    account.station->departing = !departures.empty();
  }
  if (freed) rebalance(Cause::loan);
}

void Arbiter::poll() {
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) note_departures();
}

bool Arbiter::settled(Version version) {
  const std::scoped_lock lock(mutex_);
  note_departures();
  return std::ranges::none_of(accounts_, [&](const Account& account) {
    return std::ranges::any_of(account.departures, [&](const Departure& departure) {
      return departure.blocks_since != 0 && departure.blocks_since <= version;
    });
  });
}

Grant Arbiter::grant(const Station& station) const {
  const std::scoped_lock lock(mutex_);
  return account_of(station).grant;
}

std::vector<Reclaim> Arbiter::reclaims(const Station& station) const {
  const std::scoped_lock lock(mutex_);
  const auto& reclaims = account_of(station).reclaims;
  return {reclaims.begin(), reclaims.end()};
}

std::vector<LeaseEvent> Arbiter::history() const {
  const std::scoped_lock lock(mutex_);
  return {history_.begin(), history_.end()};
}

Arbiter::Account& Arbiter::account_of(const Station& station) {
  return *std::ranges::find(accounts_, &station, &Account::station);
}

const Arbiter::Account& Arbiter::account_of(const Station& station) const {
  return *std::ranges::find(accounts_, &station, &Account::station);
}

}  // namespace smlease::detail
