#include <smlease/partition/arbitration/ledger.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>

namespace smlease {

Ledger::Ledger(std::string noun, std::vector<Units> groups)
    : pool_(std::make_shared<const Pool>(Pool{.noun = std::move(noun)})) {
  set_units(std::move(groups), {});
}

void Ledger::set_units(std::vector<Units> groups, Units common) {
  Units everything;
  for (const Units& group : groups) everything = everything | group;
  pool_ = std::make_shared<const Pool>(Pool{pool_->noun, std::move(groups), std::move(everything), std::move(common)});
}

void Ledger::open(HolderId holder, const Terms& terms) {
  if (!holders_.empty() && holder <= holders_.rbegin()->first) {
    throw UsageError("a holder's id must exceed those before it");
  }
  holders_.emplace(holder,
                   Holder{.id = holder, .terms = terms, .borrows_unleased = terms.borrows && !totals_.offered.empty()});
  if (terms.borrows) borrowers_.insert(holder);
  changed_.push_back(holder);
}

void Ledger::close(HolderId holder, std::optional<HolderId> heir) {
  const Units estate = owned(holder);
  set_owned(find(holder), {});
  holders_.erase(holder);
  borrowers_.erase(holder);
  if (heir) {
    Holder& successor = find(*heir);
    set_owned(successor, successor.owned | (estate & allowed(successor)));
  }
  summarise();
}

void Ledger::assign(std::span<const Ask> asks) {
  // Children give up before their parents and take after them; a holder is always opened after its parent. Counts
  // choose after those who named their units, and `all` gets what is left.
  std::vector<std::pair<Holder*, const Amount<Units>*>> order;
  order.reserve(asks.size());
  for (const Ask& ask : asks) {
    order.emplace_back(&find(ask.holder), &ask.amount);
    changed_.push_back(ask.holder);
  }
  std::ranges::sort(order, std::greater(), [](const auto& entry) { return entry.first->id; });
  for (const auto& [holder, amount] : order) give_up(*holder, *amount);

  const auto turn = [this](const auto& entry) {
    int depth = 0;
    for (const Holder* up = entry.first; up->terms.parent; up = &find(*up->terms.parent)) ++depth;
    const auto& value = entry.second->value;
    return std::tuple(depth, std::holds_alternative<All>(value), std::holds_alternative<int>(value), entry.first->id);
  };
  std::ranges::sort(order, {}, turn);
  for (const auto& [holder, amount] : order) take(*holder, *amount);
  summarise();
}

void Ledger::give_up(Holder& holder, const Amount<Units>& amount) {
  const Units pinned = holder.owned - holder.kept;
  Units rest = holder.owned;
  if (const auto* members = std::get_if<Units>(&amount.value)) {
    rest = rest & *members;
  } else if (const int* count = std::get_if<int>(&amount.value)) {
    if (*count < 0) throw UsageError(fmt::format("cannot lease {} {}", *count, pool_->noun));
    if (*count >= rest.size()) return;
    // A lease at one end of the pool stays there, which leaves the free units in one piece.
    const bool at_top = rest.back() == pool_->everything.back() && rest.front() != 0;
    const Units loose = rest - pinned;
    const int spare = *count - pinned.size();
    if (spare >= 0)
      rest = pinned | (at_top ? loose.highest(spare) : loose.lowest(spare));
    else
      rest = {};
  }
  if (!rest.contains(pinned)) {
    throw ResourceError(fmt::format("nested contexts hold {} {}", pool_->noun, pinned.to_string()));
  }
  set_owned(holder, std::move(rest));
}

void Ledger::take(Holder& holder, const Amount<Units>& amount) {
  const int* const count = std::get_if<int>(&amount.value);
  if (!amount.named() || (count != nullptr && *count == holder.owned.size())) return;
  const Units possible = holder.owned | allowed(holder);
  const auto refuse = [&](const std::string& asked) {
    const std::string which = possible.empty() ? "" : fmt::format(" ({} {})", pool_->noun, possible.to_string());
    throw ResourceError(fmt::format("cannot lease {}, with {} of {} available{}", asked, possible.size(),
                                    pool_->everything.size(), which));
  };
  if (const auto* members = std::get_if<Units>(&amount.value)) {
    if (!possible.contains(*members)) refuse(fmt::format("{} {}", pool_->noun, members->to_string()));
    set_owned(holder, *members);
  } else if (count != nullptr) {
    if (*count > possible.size())
      refuse(*count == 1 ? "any " + pool_->noun : fmt::format("{} {}", *count, pool_->noun));
    // Overlapping a context that shares is agreed to, and so comes before overlapping another process.
    Units units = holder.owned;
    if (holder.terms.shares || !pool_->common.empty())
      units = extend(units, not_avoided(holder, available(holder, false)), *count);
    units = extend(units, not_avoided(holder, possible), *count);
    set_owned(holder, extend(units, possible, *count));
  } else {
    set_owned(holder, attainable(holder.id));
  }
}

Units Ledger::attainable(HolderId holder) const {
  const Holder& asker = find(holder);
  const Units possible = asker.owned | allowed(asker);
  const Units preferred = asker.owned | not_avoided(asker, possible);
  return preferred.empty() ? possible : preferred;
}

// A nested holder chooses from what its parent has chosen already.
Units Ledger::not_avoided(const Holder& holder, const Units& units) const {
  return holder.terms.parent ? units : units - avoided_;
}

// `held` and the nearest units of `from`, up to `count` in all.
Units Ledger::extend(const Units& held, const Units& from, int count) const {
  const int missing = count - held.size();
  if (missing <= 0) return held;
  const Units free = from - held;
  if (missing >= free.size()) return held | free;
  if (held.empty()) return choose(free, missing);

  const Units below = free & Units::range(0, held.front());
  const Units above = free - below;
  const Units nearest_above = above.lowest(missing);
  const Units nearest_below = below.highest(missing);
  const bool upwards =
      nearest_above.size() == missing &&
      (nearest_below.size() < missing || nearest_above.back() - held.back() <= held.front() - nearest_below.front());
  return held | (upwards ? nearest_above : nearest_below | above.lowest(missing - nearest_below.size()));
}

// The `count` units of `from` that make the longest run of whole groups, and then touch the fewest groups.
Units Ledger::choose(const Units& from, int count) const {
  const auto merit = [this](const Units& units) {
    int run = 0;
    int longest = 0;
    int touched = 0;
    for (const Units& group : pool_->groups) {
      run = units.contains(group) ? run + group.size() : 0;
      longest = std::max(longest, run);
      touched += (units & group).empty() ? 0 : 1;
    }
    return std::pair(longest, -touched);
  };
  std::vector<Units> candidates;
  for (const Units& group : pool_->groups) {
    Units onwards = (from - Units::range(0, group.front())).lowest(count);
    if (onwards.size() == count) candidates.push_back(std::move(onwards));
  }
  candidates.push_back(from.highest(count));
  return *std::ranges::max_element(candidates, {}, merit);
}

// What the holder's parent has and its siblings do not, or, with `overlapping`, only those siblings that share.
Units Ledger::available(const Holder& holder, bool overlapping) const {
  const Holder* const parent = holder.terms.parent ? &find(*holder.terms.parent) : nullptr;
  const Siblings& siblings = parent != nullptr ? parent->children : top_;
  const Units none;
  Units units = (parent != nullptr ? parent->owned : pool_->everything) -
                siblings.others.all_but(holder.terms.shares ? none : holder.owned);
  if (overlapping) return units;
  return std::move(units) - siblings.sharing.all_but(holder.terms.shares ? holder.owned : none);
}

Units Ledger::allowed(const Holder& holder) const {
  const Units& around = holder.terms.parent ? owned(*holder.terms.parent) : pool_->everything;
  return available(holder, holder.terms.shares) | (around & pool_->common);
}

void Ledger::set_owned(Holder& holder, Units units) {
  changed_.push_back(holder.id);
  if (units == holder.owned) return;
  Holder* const parent = holder.terms.parent ? &find(*holder.terms.parent) : nullptr;
  Siblings& siblings = parent != nullptr ? parent->children : top_;
  UnitCounts& counts = holder.terms.shares ? siblings.sharing : siblings.others;
  counts.remove(holder.owned);
  counts.add(units);
  set_units_of(holder, std::move(units));
  if (parent == nullptr) return;
  changed_.push_back(parent->id);
  set_units_of(*parent, parent->owned);
}

// Keeps `kept` and the totals in line.
void Ledger::set_units_of(Holder& holder, Units owned) {
  count(holder, -1);
  holder.owned = std::move(owned);
  holder.kept = holder.owned - holder.children.sharing.all() - holder.children.others.all();
  count(holder, 1);
}

void Ledger::count(const Holder& holder, int change) {
  if (holder.owned.empty()) return;
  UnitCounts& side = holder.terms.lends ? totals_.lent : totals_.withheld;
  change > 0 ? side.add(holder.kept) : side.remove(holder.kept);
  if (!holder.terms.lends) return;
  int& lenders = totals_.tolerances[holder.terms.tolerance];
  lenders += change;
  if (lenders == 0) totals_.tolerances.erase(holder.terms.tolerance);
}

void Ledger::avoid(Units units) {
  if (units != avoided_) note_borrowers();
  avoided_ = std::move(units);
}

void Ledger::allow_unleased(HolderId borrower) {
  find(borrower).borrows_unleased = true;
  changed_.push_back(borrower);
}

void Ledger::note_borrowers() { changed_.insert(changed_.end(), borrowers_.begin(), borrowers_.end()); }

void Ledger::summarise() {
  const Units lent = totals_.lent.all();
  const Units withheld = totals_.withheld.all();
  Units leased = lent | withheld;
  Units offered = lent - withheld;
  if (leased != totals_.leased || offered != totals_.offered) note_borrowers();
  totals_.leased = std::move(leased);
  totals_.offered = std::move(offered);

  std::ranges::sort(changed_);
  changed_.erase(std::ranges::unique(changed_).begin(), changed_.end());
  for (const HolderId id : changed_) {
    if (!borrowers_.contains(id)) continue;
    Holder& borrower = find(id);
    borrower.borrows_unleased |= !borrower.kept.contains(totals_.offered);
  }
}

void Ledger::copy_changes(const Ledger& other, std::span<const HolderId> holders) {
  for (const HolderId id : holders) {
    const auto found = other.holders_.find(id);
    if (found == other.holders_.end()) {
      holders_.erase(id);
      borrowers_.erase(id);
    } else {
      holders_.insert_or_assign(id, found->second);
      if (found->second.terms.borrows) borrowers_.insert(id);
    }
  }
  pool_ = other.pool_;
  top_ = other.top_;
  avoided_ = other.avoided_;
  totals_ = other.totals_;
}

Units Ledger::lendable(HolderId borrower) const {
  const Holder& holder = find(borrower);
  if (!holder.terms.borrows) return {};
  Units units = totals_.offered - holder.kept;
  if (!units.empty() || !holder.owned.empty() || !holder.borrows_unleased) return units;
  units = pool_->everything - totals_.leased;
  return avoided_.contains(units) ? units : units - avoided_;
}

const Ledger::Holder& Ledger::find(HolderId holder) const {
  const auto found = holders_.find(holder);
  if (found == holders_.end()) throw UsageError("the context is closed, or belongs to another runtime");
  return found->second;
}

Ledger::Holder& Ledger::find(HolderId holder) { return const_cast<Holder&>(std::as_const(*this).find(holder)); }

}  // namespace smlease
