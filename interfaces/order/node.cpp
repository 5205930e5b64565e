#include <smlease/interfaces/order/node.hpp>

#include <algorithm>

namespace smlease::detail {
namespace {

// Searching further would make a wide fan-out quadratic. What is missed is released on completion instead.
constexpr std::uint32_t kSearched = 8;

}  // namespace

std::uint32_t Node::edges_to(std::span<Node* const> from, Node& next, bool remove) {
  const std::uint32_t pending = next.pending_.load(std::memory_order_acquire);
  std::uint32_t edges = 0;
  for (auto it = from.rbegin(); it != from.rend() && edges < pending; ++it) {
    Node& node = **it;
    locked(node.ref(), [&] {
      for (std::uint32_t i = 0; i < std::min(node.successor_count_, kSearched); ++i) {
        if (node.successor(i) != &next) continue;
        ++edges;
        if (remove) node.successor(i) = nullptr;
      }
    });
  }
  return edges;
}

void Node::prefetch_successors() {
  locked(ref(), [this] {
    for (std::uint32_t i = 0; i < std::min(successor_count_, kInline); ++i) {
      if (successors_[i] == nullptr) continue;
      prefetch_to_write(successors_[i]);
      prefetch_to_write(successors_[i] + 1);
    }
  });
}

std::vector<NodeRef> Node::successors() {
  std::vector<NodeRef> refs;
  for (std::uint32_t i = 0; i < successor_count_; ++i) {
    if (Node* const next = successor(i)) refs.push_back(next->ref());
  }
  return refs;
}

Node* Node::next_in_line(std::span<Node* const> running) {
  Node& last = *running.back();
  std::array<Node*, kSearched> candidates{};
  locked(last.ref(), [&] {
    for (std::uint32_t i = 0; i < std::min(last.successor_count_, kSearched); ++i) candidates[i] = last.successor(i);
  });
  for (Node* const next : candidates) {
    if (next == nullptr) continue;
    const std::uint32_t pending = next->pending_.load(std::memory_order_acquire);
    if (pending == 1 || (pending <= running.size() && edges_to(running, *next, false) == pending)) return next;
  }
  return nullptr;
}

bool Node::take_over(std::span<Node* const> running, Node& next) {
  edges_to(running, next, true);
  Node& last = *running.back();
  bool others = false;
  locked(last.ref(), [&] { others = last.successor_count_ > 1; });
  return others;
}

}  // namespace smlease::detail
