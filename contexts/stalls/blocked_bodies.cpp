#include <smlease/contexts/stalls/blocked_bodies.hpp>

#include <smlease/common/threading/thread_family.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

namespace smlease::detail {
namespace {

// The contexts among `ready` that have a core which the body keeps, each with such a core.
std::map<const TaskFlow*, WorkerId> kept_from(const std::set<const TaskFlow*>& ready, const WaitGraph::Vertex& body,
                                              bool whole_lease, bool on_loan_too) {
  const std::vector<Worker> kept = whole_lease ? body.flow->workers() : std::vector{*body.status.worker};
  std::map<const TaskFlow*, WorkerId> cores;
  for (const TaskFlow* flow : ready) {
    for (const Worker& worker : flow->workers()) {
      if (worker.kind == DeviceKind::cpu && (on_loan_too || !worker.borrowed) &&
          std::ranges::count(kept, worker.id, &Worker::id) > 0) {
        cores.emplace(flow, worker.id);
      }
    }
  }
  return cores;
}

}  // namespace

bool BlockedBodies::caller_may_be_a_helper() { return ancestor_thread().has_value(); }

BlockedBodies::Signs BlockedBodies::renew_signs(const WaitGraph::Vertex& body) {
  const int thread = body.status.thread;
  const auto now = Clock::now();
  Signs& signs = signs_[thread];
  if (signs.task != body.ref) signs = {body.ref};
  signs.helper = ancestor_thread() == thread ? std::min(signs.helper, now) : kNever;
  signs.asleep = is_family_asleep(thread) ? std::min(signs.asleep, now) : kNever;
  return signs;
}

void BlockedBodies::look(const WaitGraph& graph, const Wait& wait, const WaitGraph::Indices& in_the_way) {
  std::set<const TaskFlow*> ready;
  for (const std::size_t i : in_the_way) {
    const TaskState state = graph[i].status.state;
    if (state == TaskState::ready || state == TaskState::awaiting_loan) ready.insert(graph[i].flow);
  }
  const std::optional<int> ancestor = ancestor_thread();
  const auto began = Clock::now();
  const auto has_lasted = [&](Clock::time_point since) { return since < began && began - since >= patience_; };

  for (const std::size_t i : graph.all()) {
    const WaitGraph::Vertex& body = graph[i];
    if (body.status.state != TaskState::running || body.status.thread == 0) continue;
    const bool whole_lease = body.status.team_submitter.has_value();
    const bool is_helper = ancestor == body.status.thread;
    if ((!whole_lease && !is_helper) || body.status.team_submitter == acting_thread()) continue;

    if (std::ranges::count(in_the_way, i) > 0) {
      // Only a whole-lease task has a thread of its own, whose descendants cannot be from an earlier task.
      if (!whole_lease || !is_helper || !wait.may_refuse || wait.ending || !has_lasted(renew_signs(body).asleep))
        continue;
      throw Deadlock(
          fmt::format("{} {} would never end: it has to wait for the whole-lease task of {} that started this thread",
                      wait.action, wait.subject, body.flow->title()));
    }
    const auto cores = kept_from(ready, body, whole_lease, is_helper);
    if (cores.empty()) continue;
    const Signs signs = renew_signs(body);
    const bool both = is_helper && signs.asleep < began;
    if (!both && !(whole_lease && has_lasted(std::min(signs.helper, signs.asleep)))) continue;
    try {
      for (const auto& [flow, core] : cores) (*cores_)[static_cast<std::size_t>(core)].relieve(*flow, body.ref);
    } catch (const ResourceError&) {
      if (wait.may_refuse && !wait.ending) throw;
    }
  }
}

}  // namespace smlease::detail
