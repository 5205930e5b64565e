#pragma once

#include <smlease/common/threading/spin.hpp>

#include <algorithm>
#include <chrono>
#include <optional>

namespace smlease::interposer {

/// A program that has queued nothing for `kStall` although its work is unfinished may be waiting for its own borrower.
/// It then lends for the last tenth of each such period, which ends a deadlock and costs a long kernel little.
[[nodiscard]] inline bool lends_although_stalled(detail::Clock::duration stalled_for) {
  constexpr detail::Clock::duration kStall = std::chrono::seconds(1);
  return stalled_for % kStall >= kStall * 9 / 10;
}

/// Decides when a busy program has become idle, from what is seen of it at each look. Passive.
///
/// Gaps inside a request must not count, since each loan costs the lender a hand-over. A program whose host is the
/// bottleneck has long gaps and long requests, so unless a linger is given it is a small share of recent requests.
class IdleDetector {
 public:
  using Clock = detail::Clock;

  explicit IdleDetector(Clock::duration linger) : fixed_linger_(linger) {}

  void became_busy(Clock::time_point now) { busy_since_ = now, queued_more(now); }
  void queued_more(Clock::time_point now) { last_queued_ = now, drained_at_.reset(); }
  void drained(Clock::time_point now) { drained_at_ = drained_at_.value_or(now); }
  void became_idle() { typical_request_ += (drained_at_.value_or(last_queued_) - busy_since_ - typical_request_) / 8; }

  [[nodiscard]] bool has_drained() const { return drained_at_.has_value(); }
  [[nodiscard]] bool is_idle(Clock::time_point now) const { return drained_at_ && now - *drained_at_ >= linger(); }
  [[nodiscard]] bool lends_anyway(Clock::time_point now) const {
    return !drained_at_ && lends_although_stalled(now - last_queued_);
  }

  /// How long to sleep before the next look.
  [[nodiscard]] Clock::duration pause(Clock::time_point now) const {
    using namespace std::chrono_literals;
    const Clock::duration usual = std::clamp<Clock::duration>(linger() / 4, 10us, 250us);
    return drained_at_ ? std::min<Clock::duration>(*drained_at_ + linger() - now, 250us) : usual;
  }

  [[nodiscard]] Clock::duration linger() const {
    using namespace std::chrono_literals;
    return fixed_linger_ > 0s ? fixed_linger_ : std::clamp<Clock::duration>(typical_request_ / 50, 30us, 1ms);
  }

 private:
  Clock::duration fixed_linger_;
  Clock::duration typical_request_ = std::chrono::milliseconds(10);
  Clock::time_point busy_since_;
  Clock::time_point last_queued_;
  std::optional<Clock::time_point> drained_at_;
};

}  // namespace smlease::interposer
