#pragma once

#include <smlease/interfaces/access.hpp>
#include <smlease/interfaces/order/node.hpp>

#include <span>
#include <vector>

namespace smlease::detail {

/// The latest accesses to one handle: those that a new one may have to follow.
struct alignas(kCacheLine) AccessOrder {
  SpinLock lock;
  NodeRef writer;
  std::vector<NodeRef> readers;  ///< Since `writer`. Each of them follows it.
};

/// Puts nodes into the graph. It holds only working space, and one thread uses it at a time.
class Linker {
 public:
  /// Makes `node` follow `also` and every earlier access that conflicts with one of its own, as one atomic step.
  /// A handle that appears twice counts once, with the modes merged. Returns whether the node is ready at once.
  [[nodiscard]] bool link(Node& node, std::span<const Access> accesses, std::span<const NodeRef> also, Sink& sink);

  /// What the last node was made to follow, finished or not.
  [[nodiscard]] std::span<const NodeRef> predecessors() const { return predecessors_; }

 private:
  void merge(std::span<const Access> accesses);
  void record(const Access& access, const NodeRef& self);
  void depend_on(const NodeRef& predecessor);

  std::vector<Access> merged_;
  std::vector<NodeRef> predecessors_;
};

}  // namespace smlease::detail
