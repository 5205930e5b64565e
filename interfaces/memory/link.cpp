#include <smlease/interfaces/memory/link.hpp>

#include <smlease/common/threading/waiting.hpp>

namespace smlease::detail {

std::size_t bytes_of(std::span<const Copy> copies) {
  std::size_t sum = 0;
  for (const Copy& copy : copies) sum += copy.width * copy.rows;
  return sum;
}

Transfer::State Transfer::ask() {
  const State state = link_->state_of(mark_);
  if (state != State::under_way) link_ = nullptr;
  return state;
}

Transfer Link::send(std::span<const Copy> copies) {
  ++senders_;
  const std::scoped_lock lock(mutex_);
  --senders_;
  if (error_) std::rethrow_exception(error_);
  if (!queue_) queue_ = device_.make_queue({});
  Mark mark = 0;
  try {
    for (const Copy& copy : copies) queue_->copy(copy);
    mark = queue_->mark();
  } catch (...) {
    drain();
    throw;
  }
  if (observer_ && !copies.empty()) observed_.push_back({mark, {copies[0].direction, bytes_of(copies), Clock::now()}});
  return {*this, mark};
}

Transfer::State Link::state_of(Mark mark) {
  if (reached_.load() >= mark) return Transfer::State::arrived;
  if (senders_ > 0) return Transfer::State::under_way;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return Transfer::State::under_way;
  advance();
  return reached_.load() >= mark ? Transfer::State::arrived
         : error_                ? Transfer::State::failed
                                 : Transfer::State::under_way;
}

void Link::advance() try {
  if (!error_) reached_ = queue_->reached();
  while (!observed_.empty() && observed_.front().first <= reached_.load()) {
    Delivery delivery = observed_.front().second;
    observed_.pop_front();
    delivery.end = Clock::now();
    if (!observed_.empty()) observed_.front().second.begin = delivery.end;  // It could not start any earlier.
    observer_(delivery);
  }
} catch (const std::exception&) {
  break_down();
}

void Link::drain() try {
  poll_until(kNever, [this] { return queue_->drained(); });
} catch (const std::exception&) {
  break_down();
}

// The queue goes at once, or copies that are reported as failed could still reach memory that has been freed.
void Link::break_down() {
  error_ = std::current_exception();
  queue_.reset();
}

}  // namespace smlease::detail
