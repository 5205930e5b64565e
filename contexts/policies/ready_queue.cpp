#include <smlease/contexts/policies/ready_queue.hpp>

#include <smlease/contexts/tasks/task_record.hpp>

namespace smlease {

void ReadyQueue::push(ReadyTask task, double rank) {
  const detail::TaskRecord& record = task.record();
  heaps_[{record.kinds, record.fixed_worker(), record.whole_lease()}].push({rank, arrivals_++, task});
}

std::optional<ReadyTask> ReadyQueue::pop(const Worker& worker) {
  std::priority_queue<Entry>* best = nullptr;
  for (auto& [workers, heap] : heaps_) {
    if (!heap.empty() && heap.top().task.runs_on(worker) && (best == nullptr || best->top() < heap.top())) best = &heap;
  }
  if (best == nullptr) return std::nullopt;
  const ReadyTask task = best->top().task;
  best->pop();
  return task;
}

}  // namespace smlease
