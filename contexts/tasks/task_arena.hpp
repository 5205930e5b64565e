#pragma once

#include <smlease/contexts/tasks/task_record.hpp>
#include <smlease/interfaces/failure.hpp>
#include <smlease/interfaces/order/node_pool.hpp>
#include <smlease/interfaces/order/waiting.hpp>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

namespace smlease::detail {

using TaskBatch = NodePool<TaskRecord>::Batch;

/// What a `Task` needs in order to answer for itself, however long it is kept: the records, and the failures.
class TaskArena {
 public:
  [[nodiscard]] NodePool<TaskRecord>& records() { return records_; }

  /// Notified when a watched task finishes.
  [[nodiscard]] Signal& finishes() { return finishes_; }

  /// To be called before the task finishes.
  void note(const NodeRef& task, std::shared_ptr<const Failure> failure) {
    const std::scoped_lock lock(mutex_);
    failures_[{task.node, task.generation}] = std::move(failure);
    any_failure_ = true;
  }

  /// Null if the task, which has finished, succeeded.
  [[nodiscard]] std::shared_ptr<const Failure> failure_of(const NodeRef& task) {
    if (!any_failure_) return nullptr;
    const std::scoped_lock lock(mutex_);
    const auto found = failures_.find({task.node, task.generation});
    return found == failures_.end() ? nullptr : found->second;
  }

 private:
  NodePool<TaskRecord> records_;
  Signal finishes_;
  std::atomic<bool> any_failure_ = false;
  std::mutex mutex_;
  std::map<std::pair<const Node*, std::uint64_t>, std::shared_ptr<const Failure>> failures_;
};

}  // namespace smlease::detail
