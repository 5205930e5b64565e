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
  QueueSlot& slot = free_slot();
  std::optional<SmHold> hold = client_.hold_own_sms(options_.gates ? Demand::loan_too : Demand::own_units);
  if (!hold) return std::nullopt;
  const bool only_borrows = options_.gates && hold->sms.empty();
  SmSet sms = only_borrows ? client_.lease()->library_sms(SmSet(client_.grant().reach)) : hold->sms;
  try {
    client_.insist();
    slot.queue->begin_task(sms);
    if (options_.gates) slot.loan.gate(*slot.queue, hold->sms);
  } catch (...) {
    client_.release(*hold);
    throw;
  }
  slot.taken = true;
  slot.user = std::this_thread::get_id();
  return StreamBlock{slot.queue.get(), client_.info().device, std::move(*hold), std::move(sms)};
}

// A thread gets the queue that holds its unfinished work, which keeps its blocks in order, and never another's.
StreamBlocks::QueueSlot& StreamBlocks::free_slot() {
  QueueSlot* idle = nullptr;
  for (QueueSlot& slot : slots_) {
    if (slot.taken) continue;
    const bool has_work = std::ranges::any_of(
        ended_, [&](const StreamBlock& block) { return block.queue == slot.queue.get() && block.last != Mark(); });
    if (has_work && slot.user == std::this_thread::get_id()) return slot;
    if (!has_work && idle == nullptr) idle = &slot;
  }
  if (idle != nullptr) return *idle;
  return slots_.emplace_back(
      QueueSlot{LoanFollower(client_), device_.make_queue({.lease = client_.lease(), .urgent = options_.urgent})});
}

void StreamBlocks::with_queue(const StreamBlock& block, const std::function<void(Queue&)>& action) {
  const std::scoped_lock lock(lock_);
  action(*block.queue);
}

void StreamBlocks::end(StreamBlock& block) noexcept {
  const std::scoped_lock lock(lock_);
  std::ranges::find_if(slots_, [&](const QueueSlot& slot) { return slot.queue.get() == block.queue; })->taken = false;
  block.queue->end_task();
  block.queue->leave_thread();
  if (!options_.lends) retire_locked();
  block.last = Mark();
  try {
    if (!block.queue->drained()) block.last = block.queue->mark();
  } catch (const Error&) {
    error_ = std::current_exception();
  }
  if (block.last == Mark() && !options_.lends) return client_.release(block.hold);
  ended_.push_back(block);
  draining_ = true;
  if (trades()) client_.wake();  // Otherwise only a resize cares, and that wakes the worker too.
}

bool StreamBlocks::finished(const StreamBlock& block) {
  const std::scoped_lock lock(lock_);
  if (!block.last) return block.queue->drained();
  const bool listed = std::ranges::any_of(ended_, [&](const auto& other) { return other.hold.id == block.hold.id; });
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
    if (options_.lends && linger) linger();
    client_.release(block.hold);
    return true;
  });
  draining_ = !ended_.empty();
  return retired > 0;
}

// A device that has failed runs nothing any more.
bool StreamBlocks::has_passed(const StreamBlock& block) try {
  return block.last == Mark() || block.queue->reached() >= block.last;
} catch (const Error&) {
  error_ = std::current_exception();
  return true;
}

void StreamBlocks::shut() {
  {
    const std::scoped_lock lock(lock_);
    if (std::ranges::any_of(slots_, &QueueSlot::taken)) {
      throw UsageError(fmt::format("context '{}' cannot give up its lease inside a stream block", client_.info().name));
    }
    shut_ = true;
  }
  poll_until(kNever, [this] { return retire(), !draining(); });
  const std::scoped_lock lock(lock_);
  slots_.clear();
}

}  // namespace smlease::detail
