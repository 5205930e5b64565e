#include <smlease/interfaces/order/holds.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace smlease::detail {

void Holds::add(std::thread::id thread, const NodeRef& turn, const std::string& handle) {
  const std::scoped_lock lock(mutex_);
  entries_.push_back({thread, turn, &handle});
}

void Holds::remove(const Node& turn) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [&](const Entry& entry) { return entry.turn.node == &turn; });
}

bool Holds::has_any(std::thread::id thread) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::find(entries_, thread, &Entry::thread) != entries_.end();
}

void Holds::require_none_in_the_way(std::thread::id thread, const Awaits& awaits) const {
  std::unique_lock lock(mutex_);
  std::vector<NodeRef> own;
  for (const Entry& entry : entries_) {
    if (entry.thread == thread) own.push_back(entry.turn);
  }
  lock.unlock();
  const std::vector<NodeRef> in_the_way = Node::leading_to(own, awaits);
  lock.lock();
  const auto culprit = std::ranges::find_first_of(entries_, in_the_way, {}, &Entry::turn);
  if (culprit == entries_.end()) return;
  throw UsageError(fmt::format("this wait would never end: the same thread has acquired {}, and must release it first",
                               *culprit->handle));
}

}  // namespace smlease::detail
