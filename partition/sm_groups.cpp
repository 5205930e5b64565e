#include <smlease/common/error.hpp>
#include <smlease/partition/protocol.hpp>
#include <smlease/partition/sm_groups.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace smlease::detail {
namespace {

std::vector<int> checked_probe(const SmGroups::Probe& probe, const SmSet& sms) {
  std::vector<int> ids = probe(sms);
  if (std::ranges::any_of(ids, [](int id) { return id >= kMostSmIds; })) {
    throw DeviceError(fmt::format("it has SM ids beyond {}, the last that a lease can hold", kMostSmIds - 1));
  }
  if (std::ssize(ids) != sms.size()) {
    throw DeviceError(fmt::format(
        "a kernel ran on {} SMs where the driver promises {}, so leases would not hold. An MPS limit, a loaded module "
        "with dynamic parallelism, or a kernel that does not end can cause that",
        ids.size(), sms.size()));
  }
  return ids;
}

}  // namespace

int SmGroups::size_to_ask(int sm_count) { return std::clamp(sm_count / 16, 1, 8); }

SmGroups::SmGroups(int sm_count, int count, int size) : has_remainder_(count * size < sm_count) {
  const int groups = count == 0 || sm_count - count * size >= size ? count + 1 : count;
  for (int i = 0; i < groups; ++i) {
    groups_.push_back(SmSet::range(i * size, i + 1 == groups ? sm_count : (i + 1) * size));
  }
}

SmSet SmGroups::within(const SmSet& sms) const {
  return union_of([&](int group) { return sms.contains(groups_[group]); });
}

SmSet SmGroups::around(const SmSet& sms) const {
  return union_of([&](int group) { return !(sms & groups_[group]).empty(); });
}

std::vector<SmSet> SmGroups::runs() const {
  const int count = static_cast<int>(groups_.size());
  std::vector<SmSet> runs;
  const auto add = [&](int first, int length) {
    runs.push_back(SmSet::range(groups_[first].front(), groups_[first + length - 1].back() + 1));
  };
  for (int first = 0; count > 1 && first < count; ++first) add(first, 1);
  for (int length = 2; length < count; ++length) {
    add(0, length);
    add(count - length, length);
  }
  for (int length = count - 2; length >= 2; --length) {
    for (int first = 1; first + length < count; ++first) add(first, length);
  }
  return runs;
}

// Probe k covers the groups whose number has bit k set, so a few contexts tell all the groups apart.
std::optional<std::vector<int>> SmGroups::hardware_ids(const Probe& probe) const {
  std::vector<int> ids = checked_probe(probe, SmSet::range(0, sm_count()));
  std::array<int, kMostSmIds> group_of{};
  for (int bit = 1; bit < std::ssize(groups_); bit *= 2) {
    for (const int id : checked_probe(probe, union_of([&](int group) { return (group & bit) != 0; }))) {
      group_of[id] |= bit;
    }
  }
  std::ranges::sort(ids, {}, [&](int id) { return std::pair(group_of[id], id); });
  for (int sm = 0; sm < sm_count(); ++sm) {
    const int group = group_of[ids[sm]];
    if (group >= std::ssize(groups_) || !groups_[group].contains(sm)) return std::nullopt;
  }
  return ids;
}

SmSet SmGroups::union_of(const std::function<bool(int)>& chosen) const {
  SmSet sms;
  for (int group = 0; group < std::ssize(groups_); ++group) {
    if (chosen(group)) sms = sms | groups_[group];
  }
  return sms;
}

}  // namespace smlease::detail
