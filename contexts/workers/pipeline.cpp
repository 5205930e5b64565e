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

void Pipeline::add(IssuedTask issued) {
  // Only the first of a group needs its own time, and reading the clock costs a fiftieth of a launch.
  issued.queued = sealed_ < issued_.size() ? issued_.back().queued : Clock::now();
  tally(issued, 1);
  unsealed_seconds_ += issued.expected;
  tasks_.push_back(issued.task);
  issued_.push_back(std::move(issued));
  try {
    if (queue_) issued_.back().mark = queue_->position();
  } catch (const std::exception&) {
    return abandon();
  }
  if (issued_.size() - sealed_ >= kLargestGroup || unsealed_seconds_ >= kLongestGroup) seal();
}

void Pipeline::seal() try { seal_or_throw(); } catch (const std::exception&) {
  abandon();
}

void Pipeline::seal_or_throw() {
  if (sealed_ == issued_.size()) return;
  const Mark mark = queue().mark();
  for (; sealed_ < issued_.size(); ++sealed_) issued_[sealed_].mark = std::min(issued_[sealed_].mark, mark);
  unsealed_seconds_ = 0;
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
  return retire_up_to(reached);
}

void Pipeline::retire_beside_body() {
  if (empty()) return;
  Mark reached = 0;
  try {
    seal_or_throw();
    reached = queue_->reached();
  } catch (const std::exception&) {
    return;
  }
  static_cast<void>(retire_up_to(reached));
}

bool Pipeline::retire_up_to(Mark reached) {
  std::size_t count = 0;
  while (count < sealed_ && issued_[count].mark <= reached) ++count;
  if (count > 0) finish(count);
  return count > 0;
}

void Pipeline::abandon() {
  queue_.reset();
  if (issued_.empty()) return;
  for (IssuedTask& issued : issued_) {
    Outcome outcome = TaskFlow::fail(*issued.task);
    if (issued.outcome) continue;
    issued.outcome = std::move(outcome);
    ++failures_;
  }
  sealed_ = issued_.size();
  unsealed_seconds_ = 0;
  finish(issued_.size());
}

// The tasks share the time since the device could start on them, in proportion to what was expected of each.
void Pipeline::finish(std::size_t count) {
  const auto now = Clock::now();
  auto time = std::max(issued_.front().queued, last_end_);
  const auto elapsed = now - time;
  last_end_ = now;
  double expected = 0;
  for (std::size_t i = 0; i < count; ++i) expected += issued_[i].expected;

  sealed_ -= count;
  tasks_.erase(tasks_.begin(), tasks_.begin() + static_cast<std::ptrdiff_t>(count));
  for (; count > 0; --count) {
    IssuedTask issued = std::move(issued_.front());
    issued_.pop_front();
    tally(issued, -1);
    issued.began = time;
    issued.ended = time += std::chrono::duration_cast<Clock::duration>(elapsed * (issued.expected / expected));
    on_end_(issued);
  }
}

void Pipeline::tally(const IssuedTask& issued, int change) {
  if (issued.outcome) failures_ += change;
  load_.count(issued.kind, issued.expected, change);
}

std::optional<GrantVersion> Pipeline::opaque_since() const {
  const auto oldest =
      std::ranges::find_if(issued_, [](const IssuedTask& task) { return task.kind != LaunchKind::elastic; });
  return oldest == issued_.end() ? std::nullopt : std::optional(oldest->version);
}

}  // namespace smlease::detail
