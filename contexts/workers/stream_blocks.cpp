#include <smlease/contexts/workers/stream_blocks.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/threading/waiting.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <utility>

namespace smlease::detail {

std::optional<StreamBlock> StreamBlocks::begin() {
  const std::scoped_lock lock(lock_);
  if (shut_) throw UsageError("the context is closed");
  arbiter_.insist(station_);
  Booth& booth = free_booth();
  std::optional<Visit> visit = arbiter_.enter(station_, lends_);
  if (!visit) return std::nullopt;
  try {
    booth.queue->begin_task(visit->sms);
  } catch (...) {
    arbiter_.leave(station_, *visit);
    throw;
  }
  booth.taken = true;
  booth.user = std::this_thread::get_id();
  return StreamBlock{booth.queue.get(), station_.device, std::move(*visit)};
}

// A thread gets the queue that holds its unfinished work, which keeps its blocks in order, and never another's.
StreamBlocks::Booth& StreamBlocks::free_booth() {
  Booth* idle = nullptr;
  for (Booth& booth : booths_) {
    if (booth.taken) continue;
    const bool has_work = std::ranges::any_of(
        ended_, [&](const StreamBlock& block) { return block.queue == booth.queue.get() && block.last != 0U; });
    if (has_work && booth.user == std::this_thread::get_id()) return booth;
    if (!has_work && idle == nullptr) idle = &booth;
  }
  if (idle != nullptr) return *idle;
  return booths_.emplace_back(Booth{device_.make_queue({.lease = station_.lease, .urgent = urgent_}), {}});
}

void StreamBlocks::with_queue(const StreamBlock& block, const std::function<void(Queue&)>& action) {
  const std::scoped_lock lock(lock_);
  action(*block.queue);
}

void StreamBlocks::end(StreamBlock& block) noexcept {
  const std::scoped_lock lock(lock_);
  std::ranges::find_if(booths_, [&](const Booth& booth) { return booth.queue.get() == block.queue; })->taken = false;
  block.queue->leave_thread();
  if (!lends_) retire_locked();
  block.last = 0;
  try {
    if (!block.queue->drained()) block.last = block.queue->mark();
  } catch (const Error&) {
    error_ = std::current_exception();
  }
  if (block.last == 0U && !lends_) return arbiter_.leave(station_, block.visit);
  ended_.push_back(block);
  draining_ = true;
  if (lends_) station_.bell->ring();  // Otherwise only a resize cares, and that rings too.
}

bool StreamBlocks::finished(const StreamBlock& block) {
  const std::scoped_lock lock(lock_);
  if (!block.last) return block.queue->drained();
  const bool listed = std::ranges::any_of(ended_, [&](const auto& other) { return other.visit.id == block.visit.id; });
  const bool passed = !listed || has_passed(block);
  if (error_) std::rethrow_exception(error_);
  return passed;
}

bool StreamBlocks::retire(const std::function<void()>& linger) {
  if (!draining_) return false;
  const std::scoped_lock lock(lock_);
  return retire_locked(linger);
}

bool StreamBlocks::retire_locked(const std::function<void()>& linger) {
  const auto retired = std::erase_if(ended_, [&](const StreamBlock& block) {
    if (!has_passed(block)) return false;
    if (lends_ && linger) linger();
    arbiter_.leave(station_, block.visit);
    return true;
  });
  draining_ = !ended_.empty();
  return retired > 0;
}

// A device that has failed runs nothing any more.
bool StreamBlocks::has_passed(const StreamBlock& block) try {
  return block.last == 0U || block.queue->reached() >= block.last;
} catch (const Error&) {
  error_ = std::current_exception();
  return true;
}

void StreamBlocks::shut() {
  {
    const std::scoped_lock lock(lock_);
    if (std::ranges::any_of(booths_, &Booth::taken)) {
      throw UsageError(fmt::format("context '{}' cannot give up its lease inside a stream block", station_.context));
    }
    shut_ = true;
  }
  poll_until(kNever, [this] { return retire(), !draining(); });
  const std::scoped_lock lock(lock_);
  booths_.clear();
}

}  // namespace smlease::detail
