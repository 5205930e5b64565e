#include <smlease/contexts/tasks/task_arena.hpp>

#include <algorithm>
#include <unordered_set>

namespace smlease::detail {

std::shared_ptr<Receipts> TaskArena::make_receipts() {
  auto receipts = std::make_shared<Receipts>(shared_from_this());
  const std::scoped_lock lock(mutex_);
  if (receipts_.size() == receipts_.capacity()) {
    std::erase_if(receipts_, [](const auto& old) { return old.expired(); });
    receipts_.reserve(2 * receipts_.size());
  }
  receipts_.push_back(receipts);
  return receipts;
}

void TaskArena::note(const NodeRef& task, std::shared_ptr<const Failure> failure) {
  Failures forgotten;
  {
    const std::scoped_lock lock(mutex_);
    failures_[{task.node, task.generation}] = std::move(failure);
    any_failure_ = true;
    if (failures_.size() >= next_sweep_) forgotten = sweep();
  }
  without_waiting([&] { forgotten.clear(); });  // The user's exceptions may own anything.
}

// Takes out the failures that no `Task` can ask for.
TaskArena::Failures TaskArena::sweep() {
  std::unordered_set<std::uint64_t> wanted;
  for (const auto& weak : receipts_) {
    if (const auto receipts = weak.lock()) wanted.insert(receipts->keys.begin(), receipts->keys.end());
  }
  Failures forgotten;
  for (auto next = failures_.begin(); next != failures_.end();) {
    const auto entry = next++;
    const auto& [node, generation] = entry->first;
    if (!wanted.contains(Receipts::key(node, generation))) forgotten.insert(failures_.extract(entry));
  }
  next_sweep_ = failures_.size() + std::max(kFewestSwept, wanted.size());
  return forgotten;
}

}  // namespace smlease::detail
