#include <smlease/interfaces/store/linker.hpp>

#include <smlease/interfaces/store/store.hpp>

#include <algorithm>

namespace smlease::detail {

bool Linker::link(Node& node, std::span<Access> accesses, std::span<const NodeRef> also, Sink& sink, Way way) {
  enter(node, accesses, also, way);
  return node.follow(predecessors_, sink);
}

void Linker::enter(Node& node, std::span<Access> accesses, std::span<const NodeRef> also, Way way) {
  predecessors_.clear();
  for (const NodeRef& predecessor : also) depend_on(predecessor);
  if (try_to_record(accesses, node.ref()) || record_all(accesses, node.ref(), way)) return;
  Planner& planner = accesses.front().data->store().planner();
  planner.arrange(accesses, merged_, [&] { record_all(accesses, node.ref(), Way::direct); });
}

bool Linker::link_if_ready(Node& node, const Access& access, Sink& sink) {
  AccessOrder& order = access.data->order();
  const std::scoped_lock lock(order.lock);
  if (!Node::has_finished(order.writer) || (writes(access.mode) && !order.readers.finished())) return false;
  Linker().record(access, node.ref());
  return node.follow({}, sink);
}

// Saves sorting the handles. It gives up on a lock that is held, so also on a handle that appears twice.
inline bool Linker::try_to_record(std::span<const Access> accesses, const NodeRef& self) {
  std::size_t locked = 0;
  bool direct = true;
  for (; locked < accesses.size() && accesses[locked].data->order().lock.try_lock(); ++locked) {
    direct &= (accesses[locked].data->order().direct & bit(accesses[locked].mode)) != 0;
  }
  direct &= locked == accesses.size();
  for (const Access& access : accesses.first(locked)) {
    if (direct) record(access, self);
    access.data->order().lock.unlock();
  }
  return direct;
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

[[gnu::always_inline]] inline void Linker::record(const Access& access, const NodeRef& self) {
  AccessOrder& order = access.data->order();
  const bool alone = writes(access.mode) && is_plain(access.mode);
  if (!alone || order.readers.empty()) depend_on(order.writer);
  if (alone) {
    order.readers.take([this](const NodeRef& reader) { depend_on(reader); });
    order.writer = self;
  } else {
    order.readers.add(self);
  }
}

// A doubled edge is harmless, only slower, so long lists are not searched.
[[gnu::always_inline]] inline void Linker::depend_on(const NodeRef& predecessor) {
  constexpr std::size_t kSearched = 6;
  if (predecessor.node == nullptr) return;
  if (predecessors_.size() <= kSearched) {
    for (const NodeRef& other : predecessors_) {
      if (other == predecessor) return;
    }
  }
  predecessors_.push_back(predecessor);
}

}  // namespace smlease::detail
