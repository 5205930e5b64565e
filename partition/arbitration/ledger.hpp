#pragma once

#include <smlease/partition/amount.hpp>
#include <smlease/partition/index_set.hpp>

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease {

/// Resources of one pool, numbered so that neighbours in the hardware are neighbours here.
using Units = IndexSet<struct UnitKind>;

/// The same amount, with its members turned into units by `convert`.
template <class Set, class Convert = Units (*)(const Set&)>
[[nodiscard]] Amount<Units> in_units(
    const Amount<Set>& amount, Convert convert = [](const Set& set) { return Units(set); }) {
  if (const auto* set = std::get_if<Set>(&amount.value)) return convert(*set);
  if (const auto* count = std::get_if<int>(&amount.value)) return *count;
  return amount.named() ? Amount<Units>(all) : Amount<Units>();
}

enum class HolderId : std::uint64_t {};

struct Terms {
  std::optional<HolderId> parent{};  ///< The holder's lease is a part of this one's.
  bool shares = false;               ///< The lease may overlap those of other holders that share.
  bool lends = false;
  bool borrows = false;
  int borrow_priority = 0;
  std::chrono::nanoseconds tolerance{};  ///< How much opaque work of borrowers a lender accepts.
};

/// Who holds which units of one pool (a GPU's SMs, the cores, or the OpenCL devices), and who may borrow them.
/// Passive and deterministic. It is a value: to change several ledgers at once, change copies and keep all or none.
class Ledger {
 public:
  struct Ask {
    HolderId holder{};
    Amount<Units> amount{};
  };

  /// `groups` are consecutive ranges that a lease should not cut needlessly. `noun` names the units in errors.
  Ledger(std::string noun, std::vector<Units> groups);

  /// For a pool that has had no units so far. Any number of holders may own those that are `common`, but a count
  /// chooses those that nobody owns first.
  void set_units(std::vector<Units> groups, Units common);

  /// Holders are opened in the order of their ids.
  void open(HolderId holder, const Terms& terms);

  /// The holder must have no children. Its heir gets those of its units that it could have asked for.
  void close(HolderId holder, std::optional<HolderId> heir = {});

  /// Sets the leases of several holders; what one gives up, another can get. Growing or shrinking by a count keeps as
  /// much of a lease as it can. After a `ResourceError` or `UsageError`, some of the asks may have been applied.
  void assign(std::span<const Ask> asks);

  /// Counts and `all` choose these only if there is nothing else: other processes hold them.
  void avoid(Units units);

  /// From now on, while the borrower has neither units nor a lender here, it may borrow what nobody holds. That is so
  /// for every borrower that has had a lender, so that a lender's end strands no work.
  void allow_unleased(HolderId borrower);

  [[nodiscard]] const Terms& terms(HolderId holder) const { return find(holder).terms; }
  [[nodiscard]] const Units& owned(HolderId holder) const { return find(holder).owned; }

  /// What the holder owns and has not given to its children.
  [[nodiscard]] const Units& kept(HolderId holder) const { return find(holder).kept; }

  /// The most that the holder can have on loan: what only lenders keep, less its own.
  [[nodiscard]] Units lendable(HolderId borrower) const;

  /// What all the holders own together.
  [[nodiscard]] const Units& leased() const { return leased_; }

  /// That of the strictest lender.
  [[nodiscard]] std::chrono::nanoseconds tolerance() const { return tolerance_; }

 private:
  struct Holder {
    HolderId id{};
    Terms terms{};
    Units owned{};
    Units kept{};
    bool borrows_unleased = false;
  };
  struct Pool {
    std::string noun;
    std::vector<Units> groups{};
    Units everything{};
    Units common{};
  };

  [[nodiscard]] const Holder& find(HolderId holder) const;
  [[nodiscard]] Holder& find(HolderId holder);
  void update_kept(HolderId holder);
  [[nodiscard]] Units available(const Holder& holder, bool overlapping) const;
  [[nodiscard]] Units allowed(const Holder& holder) const;
  [[nodiscard]] Units choose(const Units& from, int count) const;
  [[nodiscard]] Units extend(const Units& held, const Units& from, int count) const;
  [[nodiscard]] Units not_avoided(const Holder& holder, const Units& units) const;
  void summarise();
  void set_owned(Holder& holder, Units units);
  void give_up(Holder& holder, const Amount<Units>& amount);
  void take(Holder& holder, const Amount<Units>& amount);

  std::shared_ptr<const Pool> pool_;
  std::vector<Holder> holders_;
  Units avoided_;

  // Derived from the holders by `summarise`.
  Units leased_;
  Units offered_;
  std::chrono::nanoseconds tolerance_ = std::chrono::nanoseconds::max();
};

}  // namespace smlease

#pragma GCC visibility pop
