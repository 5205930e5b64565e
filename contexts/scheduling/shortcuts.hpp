#pragma once

#include <smlease/contexts/tasks/task_record.hpp>

#include <array>
#include <atomic>
#include <cstddef>

namespace smlease::detail {

/// The sorts of task that are so short on a core that asking a policy about each would cost more than running it.
/// While their data is on the host, they are treated as if they had no other body. Thread-safe, and may forget.
class Shortcuts {
 public:
  void set(const TaskRecord& task, bool short_on_cores);
  void clear();
  [[nodiscard]] bool cover(const TaskRecord& task) const {
    return any_.load(std::memory_order_relaxed) && look_up(task);
  }

 private:
  [[nodiscard]] bool look_up(const TaskRecord& task) const;

  std::atomic<bool> any_ = false;
  std::array<std::atomic<std::size_t>, 251> keys_{};
};

}  // namespace smlease::detail
