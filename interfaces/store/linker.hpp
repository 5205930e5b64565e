#pragma once

#include <smlease/interfaces/order/access_order.hpp>

#include <cstdint>
#include <span>
#include <vector>

namespace smlease::detail {

/// Puts nodes into the graph. It holds only working space, and one thread uses it at a time.
class Linker {
 public:
  enum class Way : std::uint8_t { planned, direct };

  /// Makes `node` follow `also` and every earlier access that conflicts with one of its own, as one atomic step.
  /// A handle that appears twice counts once, with the modes merged. Returns whether the node is ready at once.
  /// The planner may put private copies into `accesses`.
  [[nodiscard]] bool link(Node& node, std::span<Access> accesses, std::span<const NodeRef> also, Sink& sink,
                          Way way = Way::planned);

  /// Links the node, without the planner, only if it is then ready at once.
  [[nodiscard]] static bool link_if_ready(Node& node, const Access& access, Sink& sink);

  /// What the last node was made to follow, finished or not.
  [[nodiscard]] std::span<const NodeRef> predecessors() const { return predecessors_; }

  /// The first half of `link`. The caller must have the node follow `predecessors()`, now or later.
  void enter(Node& node, std::span<Access> accesses, std::span<const NodeRef> also, Way way = Way::planned);

 private:
  [[nodiscard]] bool try_to_record(std::span<const Access> accesses, const NodeRef& self);
  bool record_all(std::span<const Access> accesses, const NodeRef& self, Way way);
  void merge(std::span<const Access> accesses);
  void record(const Access& access, const NodeRef& self);
  void depend_on(const NodeRef& predecessor);

  std::vector<Access> merged_;
  std::vector<NodeRef> predecessors_;
};

}  // namespace smlease::detail
