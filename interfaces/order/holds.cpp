#include <smlease/interfaces/order/holds.hpp>

namespace smlease::detail {

void Holds::add(std::thread::id thread, const NodeRef& turn, const std::string& handle) {
  const std::scoped_lock lock(mutex_);
  entries_.emplace(turn.node, Entry{thread, turn, &handle});
}

void Holds::remove(const Node& turn) {
  const std::scoped_lock lock(mutex_);
  entries_.erase(&turn);
}

std::vector<std::pair<NodeRef, std::string>> Holds::of(std::thread::id thread) const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::pair<NodeRef, std::string>> turns;
  for (const auto& [node, entry] : entries_) {
    if (entry.thread == thread) turns.emplace_back(entry.turn, *entry.handle);
  }
  return turns;
}

}  // namespace smlease::detail
