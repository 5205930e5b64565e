#include <smlease/drivers/cuda/interposer/throttles.hpp>

#include <smlease/common/threading/spin.hpp>

namespace smlease::interposer {

void Pacer::make_room(double seconds) {
  // The work may be waiting for something that this thread is yet to do.
  constexpr std::chrono::milliseconds kLongestWait{200};
  std::optional<detail::Clock::time_point> deadline;
  for (; !segments_.empty() && in_segments_ + since_segment_ > seconds; segments_.pop_front()) {
    if (!deadline) deadline = detail::Clock::now() + kLongestWait;
    for (detail::Backoff backoff; !events_.passed(segments_.front().end) && detail::Clock::now() < *deadline;)
      backoff();
    in_segments_ -= segments_.front().seconds;
  }
}

void Pacer::add(std::optional<double> seconds, CUstream stream) {
  constexpr double kShortestSegment = 30e-6;
  constexpr double kLong = 1;
  since_segment_ += seconds.value_or(kLong);
  if (since_segment_ < kShortestSegment) return;
  segments_.push_back({events_.record(stream), since_segment_});
  in_segments_ += std::exchange(since_segment_, 0);
}

}  // namespace smlease::interposer
