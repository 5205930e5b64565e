#include <smlease/contexts/workers/pipeline.hpp>

#include <algorithm>
#include <utility>

namespace smlease::detail {
namespace {

constexpr std::size_t kLargestGroup = 64;
constexpr double kLongestGroup = 150e-6;

}  // namespace

Queue& Pipeline::queue() {
  if (!queue_) queue_ = device_.make_queue(options_);
  return *queue_;
}

void Pipeline::add(Flight flight) {
  tally(flight, 1);
  unsealed_seconds_ += flight.expected;
  tasks_.push_back(flight.task);
  flights_.push_back(std::move(flight));
  try {
    if (queue_) flights_.back().mark = queue_->position();
  } catch (const std::exception&) {
    return abandon();
  }
  if (flights_.size() - sealed_ >= kLargestGroup || unsealed_seconds_ >= kLongestGroup) seal();
}

void Pipeline::seal() try {
  if (sealed_ == flights_.size()) return;
  const Mark mark = queue().mark();
  for (; sealed_ < flights_.size(); ++sealed_) flights_[sealed_].mark = std::min(flights_[sealed_].mark, mark);
  unsealed_seconds_ = 0;
} catch (const std::exception&) {
  abandon();
}

bool Pipeline::retire() {
  if (sealed_ == 0) return false;
  Mark reached = 0;
  try {
    reached = queue_->reached();
  } catch (const std::exception&) {
    abandon();
    return true;
  }
  std::size_t count = 0;
  while (count < sealed_ && flights_[count].mark <= reached) ++count;
  if (count > 0) land(count);
  return count > 0;
}

void Pipeline::abandon() {
  queue_.reset();
  if (flights_.empty()) return;
  for (Flight& flight : flights_) {
    Outcome outcome = TaskFlow::fail(*flight.task);
    if (flight.outcome) continue;
    flight.outcome = std::move(outcome);
    ++failures_;
  }
  sealed_ = flights_.size();
  unsealed_seconds_ = 0;
  land(flights_.size());
}

// The flights share the time since the device could start on them, in proportion to what was expected of each.
void Pipeline::land(std::size_t count) {
  const auto now = Clock::now();
  auto time = std::max(flights_.front().issued, last_landing_);
  const auto elapsed = now - time;
  last_landing_ = now;
  double expected = 0;
  for (std::size_t i = 0; i < count; ++i) expected += flights_[i].expected;

  sealed_ -= count;
  tasks_.erase(tasks_.begin(), tasks_.begin() + static_cast<std::ptrdiff_t>(count));
  for (; count > 0; --count) {
    Flight flight = std::move(flights_.front());
    flights_.pop_front();
    tally(flight, -1);
    flight.began = time;
    flight.ended = time += std::chrono::duration_cast<Clock::duration>(elapsed * (flight.expected / expected));
    land_(flight);
  }
}

void Pipeline::tally(const Flight& flight, int change) {
  if (flight.outcome) failures_ += change;
  if (flight.library) library_flights_ += change;
  backlog_ += change * flight.expected;
  if (flight.library) library_backlog_ += change * flight.expected;
  if (change < 0 && flights_.empty()) backlog_ = library_backlog_ = 0;  // Or rounding errors would pile up.
}

Version Pipeline::library_version() const {
  if (library_flights_ == 0) return Station::kNoLibraryWork;
  return std::ranges::find_if(flights_, &Flight::library)->version;
}

}  // namespace smlease::detail
