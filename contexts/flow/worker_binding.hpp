#pragma once

#include <smlease/contexts/flow/task_flow.hpp>

#include <memory>

namespace smlease::detail {

/// A processor's place in one of the contexts that it works for.
struct WorkerBinding {
  std::shared_ptr<TaskFlow> flow;
  Worker worker;
  Cursor cursor{};

  [[nodiscard]] TaskRecord* pop() { return flow->scheduler().pop(worker, cursor); }
  [[nodiscard]] bool may_have_work() const { return flow->scheduler().may_have_work(worker, cursor); }

  /// Hands a task that is too large for this device to the context's other workers. Throws `ResourceError` if none of
  /// them can take it.
  void pass_on(TaskRecord& task) const;
};

/// Takes a step towards having all of a task's handles in `memory`.
[[nodiscard]] inline Progress prepare(TaskRecord& task, MemoryId memory) {
  return task.resources.advance(task, task.accesses(), memory);
}

/// The same for a task that is not ready yet. Unless `confirm` then takes it, it is left holding nothing.
template <class Confirm>
[[nodiscard]] bool prepare_ahead(TaskRecord& task, MemoryId memory, Confirm confirm) {
  try {
    TaskFlow::of(task).check(task);
    if (task.resources.advance(task, task.accesses(), memory, true) == Progress::ready && confirm()) return true;
  } catch (...) {
    // It fails in its turn.
  }
  task.release();
  return false;
}

inline void begin_writing(TaskRecord& task, MemoryId memory) { task.resources.begin_writing(task.accesses(), memory); }

/// Waits until a core can run the task. False if it has been set aside instead.
[[nodiscard]] bool prepare_on_host(TaskRecord& task);

}  // namespace smlease::detail
