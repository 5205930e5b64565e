#pragma once

#include <smlease/partition/index_set.hpp>

#include <functional>
#include <optional>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// A GPU's logical SMs, divided into the consecutive ranges that green contexts are made of.
class SmGroups {
 public:
  /// The hardware ids, in any order, of the SMs that a green context over some whole groups runs on.
  using Probe = std::function<std::vector<int>(const SmSet& sms)>;

  /// The size to ask the driver for, which rounds it up. Only some tens of green contexts can be made ahead, so finer
  /// groups would leave most runs of them without one.
  [[nodiscard]] static int size_to_ask(int sm_count);

  /// `count` groups of `size` SMs, and the rest. A rest that is smaller than a group joins the last one, as the driver
  /// promises nothing for it alone.
  SmGroups(int sm_count, int count, int size);

  [[nodiscard]] const std::vector<SmSet>& list() const { return groups_; }
  [[nodiscard]] int sm_count() const { return groups_.back().back() + 1; }
  /// Whether `sms` is just the group that holds the rest.
  [[nodiscard]] bool is_remainder(const SmSet& sms) const { return has_remainder_ && sms == groups_.back(); }

  /// The groups that lie within `sms`, and those that it touches.
  [[nodiscard]] SmSet within(const SmSet& sms) const;
  [[nodiscard]] SmSet around(const SmSet& sms) const;

  /// Every run of neighbouring groups but the whole, those first that leases are most likely to need: single groups,
  /// then runs from either end, then the others.
  [[nodiscard]] std::vector<SmSet> runs() const;

  /// The hardware id of each logical SM, or nothing unless the probes show fixed, disjoint groups. Ids may have gaps.
  /// Throws `DeviceError` if a group has another size than promised.
  [[nodiscard]] std::optional<std::vector<int>> hardware_ids(const Probe& probe) const;

 private:
  [[nodiscard]] SmSet union_of(const std::function<bool(int group)>& chosen) const;

  std::vector<SmSet> groups_;
  bool has_remainder_;
};

}  // namespace smlease::detail

#pragma GCC visibility pop
