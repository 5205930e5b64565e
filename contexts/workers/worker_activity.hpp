#pragma once

#include <smlease/partition/arbitration/lease_client.hpp>

#include <atomic>
#include <utility>

namespace smlease::detail {

/// Whether a device worker has work. Only its own thread changes this.
class WorkerActivity {
 public:
  explicit WorkerActivity(LeaseClient& client) : client_(client) {}

  /// It has tasks, running or waiting. Any thread may ask.
  [[nodiscard]] bool has_work() const { return has_work_.load(); }
  void set_has_work(bool has_work) {
    if (has_work != this->has_work()) has_work_ = has_work;
  }

  /// What the arbiter has been told. It must be true before any task goes to the device, and until all have ended.
  [[nodiscard]] bool is_busy() const { return busy_; }
  void set_busy(bool busy) {
    if (std::exchange(busy_, busy) == busy) return;
    busy ? client_.busy(Demand::loan_too) : client_.idle(Demand::loan_too);
  }

 private:
  LeaseClient& client_;
  std::atomic<bool> has_work_ = false;
  bool busy_ = false;
};

}  // namespace smlease::detail
