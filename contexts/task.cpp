#include <smlease/contexts/task.hpp>

#include <smlease/contexts/tasks/task_arena.hpp>

namespace smlease {

void Task::wait() const { static_cast<void>(wait_for(std::chrono::duration<double>::max())); }

bool Task::wait_for(std::chrono::duration<double> timeout) const {
  if (!arena_) return true;
  const bool finished = arena_->finishes().wait_until(
      detail::deadline_after(timeout), [this] { return done(); },
      [this] { detail::Node::raise(ref_, detail::Node::watched); });
  if (!finished) return false;
  if (const auto failure = arena_->failure_of(ref_)) failure->rethrow();
  return true;
}

}  // namespace smlease
