#pragma once

#include <smlease/contexts/flow/task_flow.hpp>
#include <smlease/contexts/tasks/task_status.hpp>

#include <cstddef>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

namespace smlease::detail {

/// A copy of the graph of what is unfinished, taken node by node while the work goes on. An edge means that one end
/// cannot finish before the other, and stays true for as long as the first is unfinished.
class WaitGraph {
 public:
  using Indices = std::vector<std::size_t>;

  struct Vertex {
    NodeRef ref;
    TaskFlow* flow = nullptr;    ///< Null for a turn of the host's.
    const Sink* sink = nullptr;  ///< A wait for all of this sink's nodes includes it.
    TaskStatus status{};         ///< For a turn, what the tasks behind it are told.
    Indices before{};
    Indices after{};
  };

  /// Covers the tasks of `flows`, and all turns.
  WaitGraph(TaskArena& arena, Store& store, std::vector<std::shared_ptr<TaskFlow>> flows);

  /// Adds what the schedulers and workers say. They must have been asked after the graph was made.
  void locate(std::span<const TaskStatus> tasks);

  [[nodiscard]] const Vertex& operator[](std::size_t index) const { return vertices_[index]; }
  [[nodiscard]] std::size_t size() const { return vertices_.size(); }
  [[nodiscard]] Indices all() const;
  [[nodiscard]] Indices find(const Awaited& awaited) const;

  /// `from`, and all that those wait for or that waits for them. The nearest come first.
  [[nodiscard]] Indices and_before(Indices from) const { return reach(std::move(from), &Vertex::before); }
  [[nodiscard]] Indices and_after(Indices from) const { return reach(std::move(from), &Vertex::after); }

  /// Whether any of them is getting on with its work.
  [[nodiscard]] bool is_moving(const Indices& among) const;

  /// Whether any task is moving, or ready to.
  [[nodiscard]] bool can_go_on() const;

 private:
  using Edge = std::pair<NodeRef, NodeRef>;

  void add(Node& node, TaskFlow* flow, const Sink* sink, const TaskStatus& status, std::vector<Edge>& edges);
  void add_tasks(TaskArena& arena, Exclusions& exclusions, std::vector<Edge>& edges, std::vector<Edge>& rivals);
  void add_turns(Store& store, std::vector<Edge>& edges);
  [[nodiscard]] std::optional<std::size_t> index_of(const NodeRef& ref) const;
  void connect(std::size_t first, std::size_t second);
  void connect(const std::vector<Edge>& edges, const TaskStatus& of_second);
  [[nodiscard]] Indices reach(Indices from, Indices Vertex::* way) const;

  std::vector<std::shared_ptr<TaskFlow>> flows_;
  std::vector<Vertex> vertices_;
  std::unordered_map<const Node*, std::size_t> indices_;
};

}  // namespace smlease::detail
