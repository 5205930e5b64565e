#pragma once

#include <smlease/contexts/tasks/task_flow.hpp>

#include <memory>

namespace smlease::detail {

/// A processor's place in one of the contexts that it works for.
struct Seat {
  std::shared_ptr<TaskFlow> flow;
  Worker worker;
  Cursor cursor{};

  [[nodiscard]] TaskRecord* pop() { return flow->scheduler().pop(worker, cursor); }
  [[nodiscard]] bool may_have_work() const { return flow->scheduler().may_have_work(worker, cursor); }
};

/// Takes a step towards having all of a task's handles in `memory`, and says whether they are there.
[[nodiscard]] inline bool prepare(const TaskRecord& task, MemoryId memory) {
  bool ready = true;
  for (const Access& access : task.accesses()) ready &= access.data->prepare(memory, access.mode);
  return ready;
}

inline void begin_writing(const TaskRecord& task, MemoryId memory) {
  for (const Access& access : task.accesses()) {
    if (writes(access.mode)) access.data->begin_writing(memory);
  }
}

}  // namespace smlease::detail
