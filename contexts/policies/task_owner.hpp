#pragma once

#include <smlease/contexts/tasks/task_record.hpp>

#include <optional>

namespace smlease::detail {

/// What policies can ask of the context that a task belongs to.
class TaskOwner : public Sink {
 public:
  static constexpr unsigned kSampling = 256;

  [[nodiscard]] static TaskOwner& of(const TaskRecord& task) { return static_cast<TaskOwner&>(task.sink()); }

  [[nodiscard]] virtual std::optional<double> expected_seconds(const TaskRecord& task, const Worker& worker) = 0;

  /// Whether tasks like this one are so short that they should go straight to the cores. One in `kSampling`
  /// still goes to the policy, which may change its mind.
  virtual void set_short_on_cores(const TaskRecord& task, bool is_short) = 0;

  /// Whether a core is likely to take a task at once.
  [[nodiscard]] virtual bool has_core_at_hand() const = 0;
};

}  // namespace smlease::detail
