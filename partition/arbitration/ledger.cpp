#include <smlease/partition/arbitration/ledger.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <algorithm>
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
  if (!holders_.empty() && holder <= holders_.back().id) throw UsageError("a holder's id must exceed those before it");
  holders_.push_back({.id = holder, .terms = terms, .borrows_unleased = terms.borrows && !offered_.empty()});
}

void Ledger::close(HolderId holder, std::optional<HolderId> heir) {
  const Units estate = owned(holder);
  set_owned(find(holder), {});
  std::erase_if(holders_, [&](const Holder& other) { return other.id == holder; });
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
  for (const Ask& ask : asks) order.emplace_back(&find(ask.holder), &ask.amount);
  std::sort(order.rbegin(), order.rend());
  for (const auto& [holder, amount] : order) give_up(*holder, *amount);

  const auto turn = [this](const auto& entry) {
    int depth = 0;
    for (const Holder* up = entry.first; up->terms.parent; up = &find(*up->terms.parent)) ++depth;
    const auto& value = entry.second->value;
    return std::tuple(depth, std::holds_alternative<All>(value), std::holds_alternative<int>(value), entry.first);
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
    throw ResourceError(fmt::format("asked for {}, but {} of {} can be had: {}", asked, possible.size(),
                                    pool_->everything.size(), possible.to_string()));
  };
  if (const auto* members = std::get_if<Units>(&amount.value)) {
    if (!possible.contains(*members)) refuse(fmt::format("{} {}", pool_->noun, members->to_string()));
    set_owned(holder, *members);
  } else if (count != nullptr) {
    if (*count > possible.size()) refuse(fmt::format("{} {}", *count, pool_->noun));
    // Overlapping a context that shares is agreed to, and so comes before overlapping another process.
    Units units = holder.owned;
    if (holder.terms.shares || !pool_->common.empty())
      units = extend(units, not_avoided(holder, available(holder, false)), *count);
    units = extend(units, not_avoided(holder, possible), *count);
    set_owned(holder, extend(units, possible, *count));
  } else {
    const Units preferred = holder.owned | not_avoided(holder, possible);
    set_owned(holder, preferred.empty() ? possible : preferred);
  }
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
  Units units = holder.terms.parent ? owned(*holder.terms.parent) : pool_->everything;
  for (const Holder& other : holders_) {
    const bool sibling = &other != &holder && other.terms.parent == holder.terms.parent;
    if (sibling && !(overlapping && other.terms.shares)) units = std::move(units) - other.owned;
  }
  return units;
}

Units Ledger::allowed(const Holder& holder) const {
  const Units& around = holder.terms.parent ? owned(*holder.terms.parent) : pool_->everything;
  return available(holder, holder.terms.shares) | (around & pool_->common);
}

void Ledger::set_owned(Holder& holder, Units units) {
  holder.owned = std::move(units);
  update_kept(holder.id);
  if (holder.terms.parent) update_kept(*holder.terms.parent);
}

void Ledger::update_kept(HolderId holder) {
  Holder& parent = find(holder);
  parent.kept = parent.owned;
  for (const Holder& other : holders_) {
    if (other.terms.parent == holder) parent.kept = std::move(parent.kept) - other.owned;
  }
}

void Ledger::avoid(Units units) { avoided_ = std::move(units); }

void Ledger::allow_unleased(HolderId borrower) { find(borrower).borrows_unleased = true; }

void Ledger::summarise() {
  Units lent;
  Units withheld;
  tolerance_ = std::chrono::nanoseconds::max();
  for (const Holder& holder : holders_) {
    if (holder.owned.empty()) continue;
    Units& side = holder.terms.lends ? lent : withheld;
    side = std::move(side) | holder.kept;
    if (holder.terms.lends) tolerance_ = std::min(tolerance_, holder.terms.tolerance);
  }
  leased_ = lent | withheld;
  offered_ = std::move(lent) - withheld;
  for (Holder& holder : holders_) holder.borrows_unleased |= holder.terms.borrows && !holder.kept.contains(offered_);
}

Units Ledger::lendable(HolderId borrower) const {
  const Holder& holder = find(borrower);
  if (!holder.terms.borrows) return {};
  Units units = offered_ - holder.kept;
  if (!units.empty() || !holder.owned.empty() || !holder.borrows_unleased) return units;
  units = pool_->everything - leased_;
  return avoided_.contains(units) ? units : units - avoided_;
}

const Ledger::Holder& Ledger::find(HolderId holder) const {
  const auto found = std::ranges::lower_bound(holders_, holder, {}, &Holder::id);
  if (found == holders_.end() || found->id != holder)
    throw UsageError("the context is closed, or belongs to another runtime");
  return *found;
}

Ledger::Holder& Ledger::find(HolderId holder) { return const_cast<Holder&>(std::as_const(*this).find(holder)); }

}  // namespace smlease
