#include <smlease/drivers/cuda/interposer/throttles.hpp>

#include <algorithm>

namespace smlease::interposer {

void Pacer::make_room(double seconds) {
  // The work may be waiting for something that this thread is yet to do.
  constexpr std::chrono::milliseconds kLongestWait{200};
  const auto deadline = detail::Clock::now() + kLongestWait;
  for (detail::Backoff backoff; !segments_.empty() && in_segments_ + since_segment_ > seconds;) {
    Segment& first = segments_.front();
    const auto now = detail::Clock::now();
    const auto start = std::max(first.queued, last_end_);
    const auto due =
        start + std::chrono::duration_cast<detail::Clock::duration>(std::chrono::duration<double>(first.seconds));
    if (events_.passed(first.end) || now >= deadline) {
      last_end_ = std::clamp(due, std::min(unfinished_at_, now), now);
      in_segments_ -= first.seconds;
      segments_.pop_front();
      continue;
    }
    unfinished_at_ = now;
    const double done = std::min(first.seconds, detail::to_seconds(now - start));
    if (in_segments_ + since_segment_ - done <= seconds) return;
    backoff();
  }
}

void Pacer::add(std::optional<double> seconds, CUstream stream) {
  constexpr double kShortestSegment = 30e-6;
  constexpr double kLong = 1;
  since_segment_ += seconds.value_or(kLong);
  if (since_segment_ < kShortestSegment) return;
  segments_.push_back({events_.record(stream), since_segment_, detail::Clock::now()});
  in_segments_ += std::exchange(since_segment_, 0);
}

}  // namespace smlease::interposer
