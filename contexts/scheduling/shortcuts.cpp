#include <smlease/contexts/scheduling/shortcuts.hpp>

#include <smlease/contexts/models/timings.hpp>
#include <smlease/contexts/policies/task_owner.hpp>

#include <algorithm>
#include <cstdint>

namespace smlease::detail {
namespace {

std::size_t key_of(const TaskRecord& task) { return task.codelet->name_hash + Timings::size_class(task.bytes()); }

// By where its record lies and how often that has been used, so that every thread finds the same.
bool is_sampled(const TaskRecord& task) {
  constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  const NodeRef ref = const_cast<TaskRecord&>(task).ref();
  const std::uint64_t number = reinterpret_cast<std::uintptr_t>(ref.node) / sizeof(TaskRecord) + ref.generation.value();
  return number * kGoldenRatio < UINT64_MAX / TaskOwner::kSampling;
}

}  // namespace

void Shortcuts::set(const TaskRecord& task, bool short_on_cores) {
  const std::size_t key = key_of(task);
  std::atomic<std::size_t>& slot = keys_[key % keys_.size()];
  if ((slot == key) == short_on_cores) return;
  slot = short_on_cores ? key : 0;
  any_ = true;
}

void Shortcuts::clear() {
  if (!any_.exchange(false)) return;
  for (auto& key : keys_) key = 0;
}

bool Shortcuts::look_up(const TaskRecord& task) const {
  const std::size_t key = key_of(task);
  return keys_[key % keys_.size()].load(std::memory_order_relaxed) == key && !is_sampled(task) &&
         std::ranges::all_of(task.accesses(), [](const Access& a) { return a.data->ready_on_host(a.mode); });
}

}  // namespace smlease::detail
