#pragma once

#include <smlease/partition/launch_kind.hpp>

#include <cstddef>

namespace smlease::detail {

/// A summary of the unfinished tasks in one of a device worker's pipelines.
struct PipelineLoad {
  std::size_t tasks = 0;
  std::size_t elastic_tasks = 0;
  double backlog = 0;  ///< Their expected seconds.
  double opaque_backlog = 0;

  [[nodiscard]] bool empty() const { return tasks == 0; }
  [[nodiscard]] bool has_elastic_work() const { return elastic_tasks > 0; }

  /// `change` is 1 for a task that comes, and -1 for one that goes.
  void count(LaunchKind kind, double expected, int change) {
    tasks += change;
    backlog += change * expected;
    if (kind == LaunchKind::elastic) elastic_tasks += change;
    if (kind == LaunchKind::opaque) opaque_backlog += change * expected;
    if (tasks == 0) *this = {};  // Or rounding errors would pile up.
  }
};

}  // namespace smlease::detail
