#include <smlease/common/error.hpp>
#include <smlease/partition/cuda/host/green_pool.hpp>
#include <smlease/partition/protocol.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

namespace smlease::detail {
namespace {

constexpr std::size_t kContextBytes = std::size_t{6} << 20;

}  // namespace

GreenPool::GreenPool(CUdevice device, std::size_t budget_bytes)
    : device_(device), most_contexts_(budget_bytes / kContextBytes) {
  int ordinary_priority = 0;
  SMLEASE_CU(cuCtxGetStreamPriorityRange, &ordinary_priority, &urgent_priority_);

  CUdevResource whole{};
  CUdevResource remainder{};
  unsigned count = 0;
  SMLEASE_CU(cuDeviceGetDevResource, device, &whole, CU_DEV_RESOURCE_TYPE_SM);
  SMLEASE_CU(cuDevSmResourceSplitByCount, nullptr, &count, &whole, nullptr, 0, 1);
  resources_.resize(count);
  SMLEASE_CU(cuDevSmResourceSplitByCount, resources_.data(), &count, &whole, &remainder, 0, 1);
  resources_.resize(count);
  has_remainder_ = remainder.type == CU_DEV_RESOURCE_TYPE_SM && remainder.sm.smCount > 0;
  if (has_remainder_) resources_.push_back(remainder);

  int end = 0;
  for (const CUdevResource& resource : resources_) {
    const int begin = std::exchange(end, end + static_cast<int>(resource.sm.smCount));
    groups_.push_back(SmSet::range(begin, end));
  }
  entries_.push_back({SmSet::range(0, end), nullptr});
}

// Probe k covers the groups whose number has bit k set, so a few contexts tell all the groups apart.
std::vector<int> GreenPool::hardware_ids(const std::function<std::vector<int>(CUstream, int)>& probe) const {
  std::vector<int> ids = probe(stream_on(nullptr, false).get(), sm_count());
  std::array<int, kMostSmIds> group_of{};
  for (int bit = 1; bit < std::ssize(groups_); bit *= 2) {
    const Entry entry = make_entry(union_of([&](int group) { return (group & bit) != 0; }));
    for (const int id : probe(stream_on(entry.context.get(), false).get(), entry.sms.size())) group_of[id] |= bit;
  }
  std::ranges::stable_sort(ids, {}, [&](int id) { return group_of[id]; });
  for (int sm = 0; sm < sm_count(); ++sm) {
    const int group = group_of[ids[sm]];
    if (group >= std::ssize(groups_) || !groups_[group].contains(sm)) {
      throw DeviceError(fmt::format("the GPU's green contexts do not keep to fixed SMs: see SM id {}", ids[sm]));
    }
  }
  return ids;
}

void GreenPool::prepare(const SmSet& lease) {
  const std::lock_guard lock(making_);
  add(union_of([&](int group) { return lease.contains(groups_[group]); }), most_contexts_);
  add(union_of([&](int group) { return !(lease & groups_[group]).empty(); }), most_contexts_);
  if (stocked_) return;
  // A quarter of the budget is kept for the leases that are made later.
  for (const SmSet& sms : likely_partitions()) add(sms, most_contexts_ * 3 / 4);
  stocked_ = true;
}

/// Single groups, then runs of them from either end, then the other runs.
std::vector<SmSet> GreenPool::likely_partitions() const {
  const int count = static_cast<int>(groups_.size());
  std::vector<SmSet> runs;
  const auto add_run = [&](int first, int length) {
    if (runs.size() <= most_contexts_)
      runs.push_back(SmSet::range(groups_[first].front(), groups_[first + length - 1].back() + 1));
  };
  for (int first = 0; first < count; ++first) add_run(first, 1);
  for (int length = 2; length < count; ++length) {
    add_run(0, length);
    add_run(count - length, length);
  }
  for (int length = count - 2; length >= 2; --length) {
    for (int first = 1; first + length < count; ++first) add_run(first, length);
  }
  return runs;
}

void GreenPool::add(const SmSet& sms, std::size_t most_contexts) {
  const bool known = std::ranges::find(entries_, sms, &Entry::sms) != entries_.end();
  if (sms.empty() || known || entries_.size() > most_contexts) return;
  Entry entry = make_entry(sms);
  const std::lock_guard lock(mutex_);
  entries_.push_back(std::move(entry));
}

GreenPool::Entry GreenPool::make_entry(const SmSet& sms) const {
  std::vector<CUdevResource> chosen;
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    if (sms.contains(groups_[group].front())) chosen.push_back(resources_[group]);
  }
  CUdevResourceDesc description = nullptr;
  CUgreenCtx context = nullptr;
  SMLEASE_CU(cuDevResourceGenerateDesc, &description, chosen.data(), static_cast<unsigned>(chosen.size()));
  SMLEASE_CU(cuGreenCtxCreate, &context, description, device_, CU_GREEN_CTX_DEFAULT_STREAM);
  return {sms, {context, {}}};
}

SmSet GreenPool::union_of(const std::function<bool(int)>& chosen) const {
  SmSet sms;
  for (int group = 0; group < std::ssize(groups_); ++group) {
    if (chosen(group)) sms = sms | groups_[group];
  }
  return sms;
}

GreenPool::Partition GreenPool::smallest_around(const SmSet& sms) const {
  const std::lock_guard lock(mutex_);
  Partition best{0, sm_count()};
  for (int number = 1; number < std::ssize(entries_); ++number) {
    const Entry& entry = entries_[number];
    if (entry.sms.size() < best.sms && entry.sms.contains(sms)) best = {number, entry.sms.size()};
  }
  return best;
}

int GreenPool::largest_within(const SmSet& sms) const {
  const std::lock_guard lock(mutex_);
  Partition best{-1, 0};
  for (int number = 0; number < std::ssize(entries_); ++number) {
    const Entry& entry = entries_[number];
    if (entry.sms.size() > best.sms && sms.contains(entry.sms)) best = {number, entry.sms.size()};
  }
  return best.number;
}

SmSet GreenPool::sms_of(int partition) const {
  const std::lock_guard lock(mutex_);
  return partition < 0 ? SmSet{} : entries_[partition].sms;
}

GpuStream GreenPool::make_stream(int partition, bool urgent) const {
  std::unique_lock lock(mutex_);
  CUgreenCtx context = entries_[partition].context.get();
  lock.unlock();
  return stream_on(context, urgent);
}

GpuStream GreenPool::stream_on(CUgreenCtx context, bool urgent) const {
  const int priority = urgent ? urgent_priority_ : 0;
  CUstream stream = nullptr;
  if (context == nullptr) {
    SMLEASE_CU(cuStreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, priority);
  } else {
    SMLEASE_CU(cuGreenCtxStreamCreate, &stream, context, CU_STREAM_NON_BLOCKING, priority);
  }
  return GpuStream(stream);
}

}  // namespace smlease::detail
