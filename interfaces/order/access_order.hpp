#pragma once

#include <smlease/interfaces/access.hpp>
#include <smlease/interfaces/order/node.hpp>

#include <array>
#include <span>
#include <vector>

namespace smlease::detail {

using Modes = std::uint16_t;

[[nodiscard]] constexpr Modes bit(Mode mode) { return static_cast<Modes>(1U << static_cast<unsigned>(mode)); }

inline constexpr Modes kPlainModes = bit(Mode::read) | bit(Mode::write) | bit(Mode::read_write);

/// The nodes that have read a handle. The latest few lie in the object itself: on the heap they would share cache lines
/// with what workers read.
class Readers {
 public:
  [[nodiscard]] bool empty() const { return count_ == 0; }
  [[nodiscard]] bool finished() const;

  void add(const NodeRef& reader) {
    if (count_ == latest_.size()) spill();
    latest_[count_++] = reader;
  }

  /// Passes each to `visit`, and forgets them all.
  template <class Visit>
  void take(Visit visit) {
    for (const NodeRef& reader : earlier_) visit(reader);
    for (std::size_t i = 0; i < count_; ++i) visit(latest_[i]);
    earlier_.clear();
    count_ = 0;
  }

 private:
  void spill();

  std::size_t count_ = 0;
  std::vector<NodeRef> earlier_;
  std::array<NodeRef, 4> latest_{};
};

/// The latest accesses to one handle: those that a new one may have to follow.
struct alignas(2 * kCacheLine) AccessOrder {
  SpinLock lock;
  Modes direct = 0;  ///< Accesses in other modes go to the planner first.
  NodeRef writer;
  Readers readers;  ///< Since `writer`, which each follows. Modes that are not plain count as reading.
};

/// Puts nodes into the graph. It holds only working space, and one thread uses it at a time.
class Linker {
 public:
  enum class Way : std::uint8_t { planned, direct };

  /// Makes `node` follow `also` and every earlier access that conflicts with one of its own, as one atomic step.
  /// A handle that appears twice counts once, with the modes merged. Returns whether the node is ready at once.
  /// The planner may put stand-ins into `accesses`.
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
