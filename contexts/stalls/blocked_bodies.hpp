#pragma once

#include <smlease/contexts/cores/core_worker.hpp>
#include <smlease/contexts/stalls/wait_graph.hpp>
#include <smlease/interfaces/order/stalls.hpp>

#include <chrono>
#include <deque>
#include <map>

namespace smlease::detail {

/// Ends a wait that a task's body makes through another thread, while it keeps cores that the awaited tasks need.
///
/// The runtime does not see a body join a thread. It goes by two signs: the waiting thread was started by the body's,
/// and the body's threads are asleep. A whole-lease task keeps all of its context's cores, so there one sign is enough
/// once the runtime's patience has passed, unless the waiting thread is the one that submitted it. Each wait has its
/// own copy.
class BlockedBodies {
 public:
  BlockedBodies(std::deque<CoreWorker>& cores, std::chrono::duration<double> patience)
      : cores_(&cores), patience_(patience) {}

  /// Whether the calling thread descends from one of the runtime's.
  [[nodiscard]] static bool caller_may_be_a_helper();

  /// Has the awaited tasks run beside such a body. Throws `Deadlock` if they have to wait for that body itself.
  void look(const WaitGraph& graph, const Wait& wait, const WaitGraph::Indices& in_the_way);

 private:
  /// Since when each sign has been there at every look.
  struct Signs {
    NodeRef task;
    Clock::time_point helper = kNever;
    Clock::time_point asleep = kNever;
  };

  [[nodiscard]] Signs renew_signs(const WaitGraph::Vertex& body);

  std::deque<CoreWorker>* cores_;
  std::chrono::duration<double> patience_;
  std::map<int, Signs> signs_;  // By the body's thread.
};

}  // namespace smlease::detail
