#pragma once

#include <smlease/common/counter.hpp>

#pragma GCC visibility push(default)

namespace smlease::detail {

class Node;

/// How often a node has finished.
using Generation = Counter<struct GenerationKind>;

/// One use of a node. Nodes are recycled but never freed, so a reference is safe without keeping anything alive.
struct NodeRef {
  Node* node = nullptr;
  Generation generation;

  friend bool operator==(const NodeRef&, const NodeRef&) = default;
};

}  // namespace smlease::detail

#pragma GCC visibility pop
