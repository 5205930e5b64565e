#include <smlease/interfaces/order/access_order.hpp>

#include <smlease/interfaces/store.hpp>

#include <algorithm>

namespace smlease::detail {

bool Linker::link(Node& node, std::span<Access> accesses, std::span<const NodeRef> also, Sink& sink, Way way) {
  predecessors_.clear();
  for (const NodeRef& predecessor : also) depend_on(predecessor);
  if (!accesses.empty() && !record_all(accesses, node.ref(), way)) [[unlikely]] {
    Planner& planner = accesses.front().data->store().planner();
    planner.arrange(accesses, merged_, [&] { record_all(accesses, node.ref(), Way::direct); });
  }
  return node.follow(predecessors_, sink);
}

bool Linker::link_if_ready(Node& node, const Access& access, Sink& sink) {
  AccessOrder& order = access.data->order();
  const std::scoped_lock lock(order.lock);
  if (!order.writer.finished() || (writes(access.mode) && !std::ranges::all_of(order.readers, &NodeRef::finished))) {
    return false;
  }
  Linker().record(access, node.ref());
  return node.follow({}, sink);
}

// Does nothing, and says so, if the planner has to come first.
bool Linker::record_all(std::span<const Access> accesses, const NodeRef& self, Way way) {
  merge(accesses);
  // Holding all the locks at once keeps two submitting threads from ordering their tasks both ways.
  bool direct = true;
  for (const Access& access : merged_) {
    AccessOrder& order = access.data->order();
    order.lock.lock();
    direct &= (order.direct & bit(access.mode)) != 0;
  }
  direct |= way == Way::direct;
  for (const Access& access : merged_) {
    if (direct) record(access, self);
    access.data->order().lock.unlock();
  }
  return direct;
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
    } else if (next->mode != last->mode && next->mode != Mode::scratch) {
      last->mode = last->mode == Mode::scratch ? next->mode : Mode::read_write;
    }
  }
  merged_.erase(last + 1, merged_.end());
}

void Linker::record(const Access& access, const NodeRef& self) {
  AccessOrder& order = access.data->order();
  auto& readers = order.readers;
  if (!writes(access.mode) || !is_plain(access.mode)) {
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
