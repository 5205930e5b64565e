#pragma once

#include <smlease/common/threading/thread_role.hpp>
#include <smlease/interfaces/access.hpp>
#include <smlease/interfaces/order/node.hpp>

#include <span>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// What a thread waits for: one node, or all those of a sink.
struct Awaited {
  NodeRef node{};
  const Sink* sink = nullptr;
  bool by_destructor = false;  ///< Of a handle or context. It can be deferred if the wait would never end.

  explicit operator bool() const { return node.node != nullptr || sink != nullptr; }
};

/// The role of a thread whose task may wait for others.
class TaskRole : public ThreadRole {
 public:
  [[nodiscard]] bool may_wait() const final { return true; }

  /// Those of the task that the thread is running.
  [[nodiscard]] virtual std::span<const Access> accesses() const = 0;

  /// Called inside a `Pause`, by a wait with no time limit.
  virtual void waits_for(const Awaited& awaited) = 0;

  /// The calling thread's role, if it is such.
  [[nodiscard]] static TaskRole* current() {
    ThreadRole* const role = ThreadRole::current();
    return role != nullptr && role->may_wait() ? static_cast<TaskRole*>(role) : nullptr;
  }
};

}  // namespace smlease::detail

#pragma GCC visibility pop
