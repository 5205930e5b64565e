#include <smlease/interfaces/order/access_order.hpp>

#include <smlease/interfaces/data.hpp>

#include <algorithm>

namespace smlease::detail {

bool Linker::link(Node& node, std::span<const Access> accesses, std::span<const NodeRef> also, Sink& sink) {
  predecessors_.clear();
  for (const NodeRef& predecessor : also) depend_on(predecessor);
  if (!accesses.empty()) {
    merge(accesses);
    const NodeRef self = node.ref();
    // Holding all the locks at once keeps two submitting threads from ordering their tasks both ways.
    for (const Access& access : merged_) access.data->order().lock.lock();
    for (const Access& access : merged_) record(access, self);
    for (const Access& access : merged_) access.data->order().lock.unlock();
  }
  return node.follow(predecessors_, sink);
}

// One access for each handle, in the order in which every thread takes the locks.
void Linker::merge(std::span<const Access> accesses) {
  merged_.assign(accesses.begin(), accesses.end());
  if (merged_.size() == 1) return;
  std::ranges::sort(merged_, {}, &Access::data);
  auto last = merged_.begin();
  for (auto next = last + 1; next != merged_.end(); ++next) {
    if (next->data != last->data) {
      *++last = *next;
    } else if (next->mode != last->mode) {
      last->mode = Mode::read_write;
    }
  }
  merged_.erase(last + 1, merged_.end());
}

void Linker::record(const Access& access, const NodeRef& self) {
  AccessOrder& order = access.data->order();
  auto& readers = order.readers;
  if (!writes(access.mode)) {
    depend_on(order.writer);
    constexpr std::size_t kWorthPruning = 64;
    if (readers.size() >= kWorthPruning && readers.size() == readers.capacity()) {
      std::erase_if(readers, [](const NodeRef& reader) { return reader.finished(); });
      readers.reserve(2 * readers.size());
    }
    readers.push_back(self);
    return;
  }
  if (readers.empty()) depend_on(order.writer);
  for (const NodeRef& reader : readers) depend_on(reader);
  readers.clear();
  order.writer = self;
}

void Linker::depend_on(const NodeRef& predecessor) {
  if (predecessor.node == nullptr) return;
  // A doubled edge is harmless, only slower, so long lists are not searched.
  constexpr std::size_t kSearched = 16;
  if (predecessors_.size() <= kSearched && std::ranges::find(predecessors_, predecessor) != predecessors_.end()) return;
  __builtin_prefetch(predecessor.node);
  predecessors_.push_back(predecessor);
}

}  // namespace smlease::detail
