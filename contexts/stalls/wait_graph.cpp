#include <smlease/contexts/stalls/wait_graph.hpp>

#include <algorithm>
#include <numeric>
#include <unordered_set>
#include <utility>

namespace smlease::detail {

WaitGraph::WaitGraph(TaskArena& arena, Store& store, std::vector<std::shared_ptr<TaskFlow>> flows)
    : flows_(std::move(flows)) {
  std::vector<Edge> edges;
  std::vector<Edge> rivals;
  add_tasks(arena, store.exclusions(), edges, rivals);
  add_turns(store, edges);
  connect(edges, {.state = TaskState::behind_task, .cause = "waits for"});
  connect(rivals, {.state = TaskState::commuting, .cause = "waits for its commuting turn after"});
}

void WaitGraph::add(Node& node, TaskFlow* flow, const Sink* sink, const TaskStatus& status, std::vector<Edge>& edges) {
  indices_.emplace(&node, vertices_.size());
  vertices_.push_back({node.ref(), flow, sink, status});
  for (const NodeRef& next : node.successors()) edges.emplace_back(node.ref(), next);
}

void WaitGraph::add_tasks(TaskArena& arena, Exclusions& exclusions, std::vector<Edge>& edges,
                          std::vector<Edge>& rivals) {
  std::unordered_map<const Sink*, TaskFlow*> flows;
  for (const auto& flow : flows_) flows.emplace(flow.get(), flow.get());
  std::unordered_set<const Data*> commuted;
  const auto add_task = [&](TaskRecord& task) {
    const auto flow = flows.find(&task.sink());
    if (flow == flows.end()) return;
    add(task, flow->second, flow->first, {.cause = "is running"}, edges);
    // While another thread adds the edges, their number means nothing.
    if (const auto deferred = task.deferred_edges(); deferred.size() <= TaskRecord::kMostDeferredEdges) {
      for (const NodeRef& earlier : deferred) edges.emplace_back(earlier, task.ref());
    }
    if (task.is_cleared()) return;
    for (const Access& access : task.accesses()) {
      if (access.mode != Mode::commute || !commuted.insert(access.data).second) continue;
      const std::vector<NodeRef> line = exclusions.line(access.data->sharing());
      for (std::size_t i = 1; i < line.size(); ++i) rivals.emplace_back(line.front(), line[i]);
    }
  };
  for (const auto slab : arena.records().slabs()) {
    for (TaskRecord& task : slab) Node::if_in_use(task.ref(), [&] { add_task(task); });
  }
}

void WaitGraph::add_turns(Store& store, std::vector<Edge>& edges) {
  const TaskStatus held{.state = TaskState::behind_acquire, .cause = "waits until the host releases its acquire"};
  const TaskStatus step{.state = TaskState::preparing, .cause = "waits for a callback or a step of the runtime's"};
  for (const auto slab : store.turns().slabs()) {
    for (Turn& turn : slab) {
      Node::if_in_use(turn.ref(), [&] {
        add(turn, nullptr, turn.is_pending_work ? &turn.sink() : nullptr, turn.state == Turn::State::held ? held : step,
            edges);
      });
    }
  }
}

void WaitGraph::locate(std::span<const TaskStatus> tasks) {
  for (const TaskStatus& status : tasks) {
    const auto index = index_of(status.task);
    // A scheduler also holds unlinked tasks, and a device those that follow each other.
    if (!index || (status.worker == std::nullopt && !vertices_[*index].before.empty())) continue;
    vertices_[*index].status = status;
    for (const std::size_t awaited : find(status.awaited)) connect(awaited, *index);
  }
}

std::optional<std::size_t> WaitGraph::index_of(const NodeRef& ref) const {
  const auto found = indices_.find(ref.node);
  if (found == indices_.end() || vertices_[found->second].ref != ref) return std::nullopt;
  return found->second;
}

void WaitGraph::connect(std::size_t first, std::size_t second) {
  vertices_[first].after.push_back(second);
  vertices_[second].before.push_back(first);
}

void WaitGraph::connect(const std::vector<Edge>& edges, const TaskStatus& of_second) {
  for (const Edge& edge : edges) {
    const auto first = index_of(edge.first);
    const auto second = index_of(edge.second);
    if (!first || !second) continue;
    connect(*first, *second);
    vertices_[*second].status = of_second;
  }
}

WaitGraph::Indices WaitGraph::all() const {
  Indices indices(vertices_.size());
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

WaitGraph::Indices WaitGraph::find(const Awaited& awaited) const {
  if (const auto index = index_of(awaited.node)) return {*index};
  if (awaited.sink == nullptr) return {};
  Indices indices = all();
  std::erase_if(indices, [&](std::size_t i) { return vertices_[i].sink != awaited.sink; });
  return indices;
}

WaitGraph::Indices WaitGraph::reach(Indices from, Indices Vertex::* way) const {
  std::vector<bool> reached(vertices_.size());
  for (const std::size_t index : from) reached[index] = true;
  for (std::size_t i = 0; i < from.size(); ++i) {
    for (const std::size_t next : vertices_[from[i]].*way) {
      if (!reached[next]) from.push_back(next);
      reached[next] = true;
    }
  }
  return from;
}

bool WaitGraph::can_go_on() const {
  const Indices tasks = all();
  const auto is_ready = [this](std::size_t i) { return (*this)[i].status.state == TaskState::ready; };
  return is_moving(tasks) || std::ranges::any_of(tasks, is_ready);
}

bool WaitGraph::is_moving(const Indices& among) const {
  return std::ranges::any_of(among, [this](std::size_t i) {
    const TaskStatus& status = vertices_[i].status;
    return status.state == TaskState::preparing || status.state == TaskState::running ||
           status.state == TaskState::on_device || (status.state == TaskState::waiting && vertices_[i].before.empty());
  });
}

}  // namespace smlease::detail
