// The two ways in which a stream of a borrower gives way between kernels.
#pragma once

#include <smlease/common/threading/spin.hpp>
#include <smlease/drivers/cuda/event_pool.hpp>

#include <cstdint>
#include <deque>
#include <optional>

namespace smlease::interposer {

/// Decides which launches of one stream get a gate before them. Passive.
///
/// A gate costs the device 2 microseconds, and a lender waits for the work between two gates.
class GateSpacing {
 public:
  static constexpr double kSeconds = 150e-6;

  /// `closure` is the gate's word just now. Launches that trickle in while it is closed must not slip through either.
  [[nodiscard]] bool needs_gate(std::optional<double> seconds, std::uint32_t closure) {
    const double length = seconds.value_or(kSeconds);
    const bool needed = since_gate_ + length > kSeconds || (closure != 0 && closure != closure_at_gate_);
    if (needed) since_gate_ = 0, closure_at_gate_ = closure;
    since_gate_ += length;
    return needed;
  }

 private:
  double since_gate_ = kSeconds;
  std::uint32_t closure_at_gate_ = 0;
};

/// Keeps the host from queueing much on one stream. For one thread at a time, with the stream's context current.
class Pacer {
 public:
  /// Waits until at most so many seconds of work are left. That may be while a long kernel is still running, so that
  /// the device need not wait for the next launch.
  void make_room(double seconds);

  /// After work has been queued on `stream`. Work of unknown length counts as long.
  void add(std::optional<double> seconds, CUstream stream);

 private:
  struct Segment {
    GpuEvent end;
    double seconds = 0;
    detail::Clock::time_point queued;
  };

  detail::EventPool events_;
  std::deque<Segment> segments_;
  double in_segments_ = 0;
  double since_segment_ = 0;
  detail::Clock::time_point last_end_;       // Of the segment before the first, as far as the host can tell.
  detail::Clock::time_point unfinished_at_;  // When a first segment was last seen unfinished.
};

}  // namespace smlease::interposer
