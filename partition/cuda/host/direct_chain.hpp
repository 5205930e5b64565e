#pragma once

#include <smlease/common/counter.hpp>
#include <smlease/partition/cuda/host/control_pool.hpp>
#include <smlease/partition/protocol.hpp>

#include <atomic>
#include <memory>

namespace smlease::detail {

/// Numbers a lane's direct attempts from 1.
using AttemptNumber = Counter<struct AttemptKind>;

/// Direct attempts of one lane that run one after another on a stream, until a resize closes their gate.
///
/// The lane's thread issues them, and any thread may ask whether they have stopped. `announced_` and `closed_` are
/// sequentially consistent: `issue` announces an attempt before it looks at `closed_`, and `has_stopped` reads the
/// announcement after `close`. So either the attempt is not issued, or whoever closed the chain waits for it.
class DirectChain {
 public:
  struct Place {
    std::shared_ptr<CUstream_st> stream;
    int index = 0;  ///< Of the stream's words in the lane's control and status blocks.
    int partition = 0;
  };

  DirectChain(Place place, SharedControl lane, AttemptNumber last_interrupted)
      : place_(std::move(place)), lane_(std::move(lane)), last_interrupted_(last_interrupted) {}

  [[nodiscard]] const Place& place() const { return place_; }
  [[nodiscard]] U64& ended_flag() const { return lane_->status_as<LaneStatus>().ended[place_.index]; }

  /// Calls `enqueue` to put attempt `number` on the stream, unless the chain is closed. Returns whether it did.
  template <class Enqueue>
  [[nodiscard]] bool issue(AttemptNumber number, const Enqueue& enqueue) {
    announced_ = number;
    try {
      if (!closed_) {
        enqueue();
        queued_.store(number, std::memory_order_release);
        return true;
      }
    } catch (...) {
      announced_ = queued_.load();
      throw;
    }
    announced_ = queued_.load();
    return false;
  }

  void close() { closed_ = true; }
  [[nodiscard]] bool is_closed() const { return closed_; }
  /// For the lane, once it knows that no attempt will run another block.
  void abandon() { announced_ = 0; }

  /// The last attempt that is known to have ended. Calls no driver.
  [[nodiscard]] AttemptNumber ended() const;
  /// Asks the driver whether all have ended, for `ended` to tell. Throws if the device has failed.
  void query();
  /// The attempt that has left blocks pending, or else 0. Read after `ended`, it is final for the attempts up to that.
  [[nodiscard]] AttemptNumber interrupted() const;
  /// Whether no block of a closed chain is running or will.
  [[nodiscard]] bool has_stopped() const;

 private:
  Place place_;
  SharedControl lane_;
  AttemptNumber last_interrupted_;
  std::atomic<bool> closed_ = false;
  std::atomic<AttemptNumber> announced_{};
  std::atomic<AttemptNumber> queued_{};
  std::atomic<AttemptNumber> seen_idle_{};
};

}  // namespace smlease::detail
