#pragma once

#include <smlease/contexts/stalls/blocked_bodies.hpp>
#include <smlease/contexts/stalls/wait_graph.hpp>
#include <smlease/interfaces/order/stalls.hpp>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

namespace smlease::detail {

/// The `Inspector` of one wait. It throws if the wait is in a cycle, says once why it makes no progress, and cancels
/// the parked tasks in the way of a destructor that an exception has called.
class StallInspector {
 public:
  /// `snapshot` and `cores` are used only while `store`, which shares their owner, is locked.
  StallInspector(std::weak_ptr<Store> store, std::function<WaitGraph()> snapshot, std::deque<CoreWorker>& cores,
                 std::chrono::duration<double> patience)
      : store_(std::move(store)),
        snapshot_(std::move(snapshot)),
        patience_(patience),
        blocked_bodies_(cores, patience) {}

  Clock::duration operator()(const Wait& wait);

 private:
  /// However many threads wait, snapshots take a small share of the time, and one cause is reported once.
  struct Common {
    std::atomic<Clock::time_point> next_snapshot;
    std::atomic<std::uint64_t> last_said = 0;
  };

  void refuse_cycle(const WaitGraph& graph, const Wait& wait, const WaitGraph::Indices& in_the_way);
  void report_stall(const WaitGraph& graph, const Wait& wait, const WaitGraph::Indices& in_the_way);

  std::weak_ptr<Store> store_;
  std::function<WaitGraph()> snapshot_;
  std::chrono::duration<double> patience_;
  std::shared_ptr<Common> common_ = std::make_shared<Common>();

  BlockedBodies blocked_bodies_;
  Clock::duration rest_{};
  int looks_in_cycle_ = 0;
  std::uint64_t stuck_ = 0;  // The sum of the keys of the tasks that hold it up.
  Clock::time_point stuck_since_;
  bool said_ = false;
};

}  // namespace smlease::detail
