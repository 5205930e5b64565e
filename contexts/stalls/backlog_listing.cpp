#include <smlease/contexts/stalls/backlog_listing.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <map>
#include <tuple>

namespace smlease::detail {
namespace {

/// A vertex, and the one before it that explains it.
struct Entry {
  std::size_t index;
  std::optional<std::size_t> behind{};
  const TaskStatus* status = nullptr;
  std::optional<std::size_t> waits_for{};
};

// Without those in which a worker may be putting a private copy. Only while the node is held still.
std::vector<Access> fixed_accesses(const WaitGraph::Vertex& vertex) {
  if (vertex.flow == nullptr) return static_cast<const Turn*>(vertex.ref.node)->accesses;
  const auto& task = *static_cast<const TaskRecord*>(vertex.ref.node);
  std::vector<Access> accesses;
  if (task.is_cleared()) return accesses;
  for (const Access& access : task.accesses()) {
    if (access.mode != Mode::scratch && access.mode != Mode::reduce) accesses.push_back(access);
  }
  return accesses;
}

std::string name_of(const Worker& worker) {
  const char* const kind = worker.kind == DeviceKind::cpu    ? "core"
                           : worker.kind == DeviceKind::cuda ? "GPU"
                                                             : "OpenCL device";
  return fmt::format("{} {}", kind, worker.index);
}

// Empty if the task has just ended.
std::optional<UnfinishedTask> describe_entry(const WaitGraph& graph, const Entry& entry) {
  std::vector<Access> in_the_way;
  if (entry.behind) {
    Node::if_in_use(graph[*entry.behind].ref, [&] { in_the_way = fixed_accesses(graph[*entry.behind]); });
  }
  const WaitGraph::Vertex& vertex = graph[entry.index];
  const TaskStatus& status = *entry.status;
  std::optional<UnfinishedTask> task;
  Node::if_in_use(vertex.ref, [&] {
    const auto& record = *static_cast<const TaskRecord*>(vertex.ref.node);
    if (record.is_cleared()) return;
    task = {record.codelet->name,      vertex.flow->name(), status.state,
            std::string(status.cause), status.worker,       entry.waits_for};
    for (const Access& own : fixed_accesses(vertex)) {
      const auto conflicts = [&](const Access& other) {
        return other.data == own.data && (writes(own.mode) || writes(other.mode));
      };
      if (std::ranges::any_of(in_the_way, conflicts)) task->handle = own.data->name();
    }
  });
  return task;
}

// The tasks that wait for no other, also those behind turns that wait for none. Last come those whose bodies wait,
// which leaves none out even if they wait for each other.
std::vector<Entry> find_roots(const WaitGraph& graph, const WaitGraph::Indices& scope, std::vector<bool>& open) {
  std::deque<Entry> pending;
  for (const std::size_t i : scope) {
    if (graph[i].before.empty() || graph[i].status.state == TaskState::waiting) {
      pending.push_back({i, {}, &graph[i].status});
    }
  }
  std::vector<Entry> roots;
  for (; !pending.empty(); pending.pop_front()) {
    const Entry entry = pending.front();
    if (!open[entry.index]) continue;
    open[entry.index] = false;
    if (graph[entry.index].flow != nullptr) {
      roots.push_back(entry);
      continue;
    }
    for (const std::size_t next : graph[entry.index].after) pending.push_back({next, entry.index, entry.status});
  }

  // A thousand tasks with one cause must not crowd out another cause.
  std::map<std::pair<const TaskFlow*, TaskState>, std::size_t> counts;
  std::vector<std::size_t> ranks(open.size());
  for (const Entry& root : roots) ranks[root.index] = counts[{graph[root.index].flow, root.status->state}]++;
  std::ranges::stable_sort(roots, {},
                           [&](const Entry& root) { return std::tuple(ranks[root.index], root.status->state); });
  return roots;
}

}  // namespace

Backlog list_backlog(const WaitGraph& graph, const WaitGraph::Indices& scope, std::size_t most) {
  Backlog backlog;
  std::vector<bool> open(graph.size());
  for (const std::size_t i : scope) {
    open[i] = true;
    backlog.unfinished += graph[i].flow != nullptr ? 1 : 0;
  }

  std::vector<Entry> entries = find_roots(graph, scope, open);
  std::map<std::size_t, std::size_t> positions;  // By vertex. A turn has that of the task before it.
  for (std::size_t i = 0; i < entries.size() && backlog.tasks.size() < most; ++i) {
    const Entry entry = entries[i];
    std::optional<std::size_t> position = entry.waits_for;
    if (graph[entry.index].flow != nullptr) {
      const auto task = describe_entry(graph, entry);
      position = task ? std::optional(backlog.tasks.size()) : std::nullopt;
      if (task) backlog.tasks.push_back(*task);
    }
    if (position) positions[entry.index] = *position;
    for (const std::size_t next : graph[entry.index].after) {
      if (open[next]) entries.push_back({next, entry.index, &graph[next].status, position});
      open[next] = false;
    }
  }

  for (const auto& [index, position] : positions) {
    UnfinishedTask& task = backlog.tasks[position];
    if (graph[index].flow == nullptr) continue;
    for (const std::size_t awaited : graph[index].before) {
      if (task.state == TaskState::waiting && positions.contains(awaited)) task.waits_for = positions[awaited];
    }
    if (task.worker) task.cause += fmt::format(" {}", name_of(*task.worker));
    if (task.state == TaskState::waiting && task.waits_for) task.cause += " for";
    if (task.waits_for) task.cause += fmt::format(" #{} '{}'", *task.waits_for, backlog.tasks[*task.waits_for].name);
    if (task.state == TaskState::behind_task && !task.waits_for) task.cause += " a task that has just finished";
    if (!task.handle.empty()) task.cause += ", through " + task.handle;
  }
  return backlog;
}

}  // namespace smlease::detail
