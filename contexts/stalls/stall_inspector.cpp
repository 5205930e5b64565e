#include <smlease/contexts/stalls/stall_inspector.hpp>

#include <smlease/contexts/stalls/backlog_listing.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <iterator>
#include <set>
#include <utility>

namespace smlease::detail {
namespace {

using namespace std::chrono_literals;

using Seconds = std::chrono::duration<double>;
using HeldTurns = std::vector<std::pair<NodeRef, std::string>>;

constexpr Clock::duration kShortestRest = 50ms;
constexpr Clock::duration kLongestRest = 1s;
constexpr int kRestForEachSnapshot = 50;

WaitGraph::Indices in_both(WaitGraph::Indices a, WaitGraph::Indices b) {
  std::ranges::sort(a);
  std::ranges::sort(b);
  WaitGraph::Indices both;
  std::ranges::set_intersection(a, b, std::back_inserter(both));
  return both;
}

// The application may free what a context's tasks use as soon as its destructor returns, so they must never start.
// Does nothing while anything else is in the way, or if a task that has begun is among those held up.
void give_up_in_destructor(const WaitGraph& graph, const Wait& wait, const WaitGraph::Indices& in_the_way,
                           const WaitGraph::Indices& held_up, const std::string& message) {
  const auto has_begun = [&](std::size_t i) { return graph[i].status.state == TaskState::waiting; };
  if (held_up.size() < in_the_way.size() || std::ranges::any_of(held_up, has_begun)) return;
  if (wait.awaited.sink != nullptr) {
    for (const std::size_t i : graph.find(wait.awaited)) Node::raise(graph[i].ref, Node::cancelled);
    fmt::print(stderr, "smlease: {}; the tasks behind that are cancelled\n", message);
  }
  std::vector<Data*> handles;
  for (const std::size_t i : held_up) {
    if (graph[i].flow != nullptr) continue;
    Node::if_in_use(graph[i].ref, [&] {
      for (const Access& access : static_cast<const Turn*>(graph[i].ref.node)->accesses) handles.push_back(access.data);
    });
  }
  throw BehindOwnAcquire(message, std::move(handles));
}

void refuse_own_hold(const WaitGraph& graph, const Wait& wait, const WaitGraph::Indices& in_the_way,
                     const HeldTurns& holds) {
  WaitGraph::Indices own;
  std::string_view handle;
  for (const auto& [turn, name] : holds) {
    for (const std::size_t i : in_both(graph.find({turn}), in_the_way)) own.push_back(i), handle = name;
  }
  const WaitGraph::Indices held_up = in_both(graph.and_after(own), in_the_way);
  if (in_both(graph.find(wait.awaited), held_up).size() <= wait.spare) return;
  const std::string message =
      fmt::format("{} {} would never end: the same thread has acquired {}, and must release it first", wait.action,
                  wait.subject, handle);
  if (!wait.in_destructor) throw Deadlock(message);
  give_up_in_destructor(graph, wait, in_the_way, held_up, message);
}

// Nobody is going to give them a lease any more.
void cancel_parked(const WaitGraph& graph, const Wait& wait, const WaitGraph::Indices& in_the_way) {
  WaitGraph::Indices parked = in_the_way;
  std::erase_if(parked, [&](std::size_t i) { return graph[i].status.state != TaskState::parked; });
  for (const std::size_t i : in_both(graph.and_after(parked), in_the_way))
    Node::raise(graph[i].ref, Node::cancel_if_parked);
  std::set<TaskFlow*> flows;
  for (const std::size_t i : parked) flows.insert(graph[i].flow);
  for (TaskFlow* const flow : flows) {
    fmt::print(stderr,
               "smlease: {} {} is waiting for tasks that context '{}' has nothing to run on; an exception is on its "
               "way, so they are cancelled\n",
               wait.action, wait.subject, flow->name());
    flow->review();
  }
}

}  // namespace

Clock::duration StallInspector::operator()(const Wait& wait) {
  const auto store = store_.lock();
  if (!store) return kLongestRest;
  const bool unwinding = wait.ending && std::uncaught_exceptions() > 0;
  const bool in_task = wait.may_refuse && own_core() != nullptr;
  const HeldTurns holds = wait.may_refuse ? store->holds().of(acting_thread()) : HeldTurns();
  const bool urgent = unwinding || in_task || !holds.empty() || BlockedBodies::caller_may_be_a_helper();
  const bool first = rest_ == 0s;
  const Seconds wanted = urgent ? 2 * rest_ : patience_ / 3;
  rest_ = std::chrono::duration_cast<Clock::duration>(std::clamp<Seconds>(wanted, kShortestRest, kLongestRest));
  const auto start = Clock::now();
  if (!urgent && (first || said_)) return rest_;
  // A destructor in a task always looks, since other waits may depend on it. Those that have to skip a look come back
  // after an odd interval, so that none is skipped every time.
  if (start < common_->next_snapshot.load() && !(in_task && wait.ending)) return rest_ / 3;

  const WaitGraph graph = snapshot_();
  common_->next_snapshot = Clock::now() + std::min(kRestForEachSnapshot * (Clock::now() - start), kLongestRest / 2);
  const WaitGraph::Indices in_the_way = graph.and_before(graph.find(wait.awaited));
  refuse_own_hold(graph, wait, in_the_way, holds);
  if (in_task) refuse_cycle(graph, wait, in_the_way);
  if (unwinding) cancel_parked(graph, wait, in_the_way);
  blocked_bodies_.look(graph, wait, in_the_way);
  if (!said_) report_stall(graph, wait, in_the_way);
  return rest_;
}

// One wait in a cycle has to throw. A destructor's does so at once, since the destruction can be deferred. Without one,
// a wait for a task that has not begun throws, and the others do so only if the cycle is still there a few looks later.
void StallInspector::refuse_cycle(const WaitGraph& graph, const Wait& wait, const WaitGraph::Indices& in_the_way) {
  constexpr int kLooksOfGrace = 3;
  TaskRecord* const task = own_core()->task();
  if (task == nullptr) return;
  const WaitGraph::Indices own = graph.find({task->ref()});
  const WaitGraph::Indices behind = graph.and_after(own);
  const WaitGraph::Indices dependants = in_both(graph.find(wait.awaited), behind);
  if (dependants.empty()) return;
  if (!wait.ending) {
    const auto is_destructor = [&](std::size_t i) { return graph[i].status.awaited.by_destructor; };
    const auto at_fault = [&](std::size_t i) {
      return i == own.front() || graph[i].status.state != TaskState::waiting;
    };
    if (std::ranges::any_of(in_both(in_the_way, behind), is_destructor)) return;
    if (std::ranges::none_of(dependants, at_fault) && ++looks_in_cycle_ < kLooksOfGrace) return;
  }
  throw Deadlock(fmt::format("{} {} in task '{}' would never end, since that has to wait for this very task. {}",
                             wait.action, wait.subject, task->codelet->name,
                             list_backlog(graph, in_the_way).to_string()));
}

void StallInspector::report_stall(const WaitGraph& graph, const Wait& wait, const WaitGraph::Indices& in_the_way) {
  // Any work may be what keeps a ready task from a worker or from memory, but a lender's work need never end.
  WaitGraph::Indices rivals = in_the_way;
  std::set<const TaskFlow*> borrowers;
  std::uint64_t stuck = 0;
  std::uint64_t causes = 0;
  bool queued = false;
  for (const std::size_t i : in_the_way) {
    const TaskState state = graph[i].status.state;
    queued |= state == TaskState::ready || state == TaskState::awaiting_memory;
    if (state == TaskState::awaiting_loan) borrowers.insert(graph[i].flow);
    const std::uint64_t key = TaskRefBlock::key(graph[i].ref);
    if (state < TaskState::commuting) stuck += key;
    if (state < TaskState::waiting) causes += key;
  }
  std::ranges::copy_if(graph.all(), std::back_inserter(rivals),
                       [&](std::size_t i) { return queued || borrowers.contains(graph[i].flow); });
  if (graph.is_moving(rivals)) stuck = 0;

  const auto now = Clock::now();
  const bool moved = std::exchange(stuck_, stuck) != stuck || stuck == 0;
  if (moved) stuck_since_ = now;
  if (moved || now - stuck_since_ + rest_ < patience_) return;
  said_ = true;
  if (causes != 0 && common_->last_said.exchange(causes) == causes) return;
  fmt::print(stderr, "smlease: {} {} is making no progress. {}\n", wait.action, wait.subject,
             list_backlog(graph, in_the_way).to_string());
}

}  // namespace smlease::detail
