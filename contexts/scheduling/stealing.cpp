#include <smlease/contexts/scheduling/stealing.hpp>

#include <algorithm>

namespace smlease::detail {
namespace {

// Every look at an inbox costs its submitter a few cache misses, each of which is more than a whole submission. So the
// more tasks a look has found, the longer the next one waits.
constexpr std::chrono::nanoseconds kShortestPeriod{1000};
constexpr std::chrono::nanoseconds kPeriodForEachTask{500};
constexpr std::chrono::nanoseconds kLongestPeriod{30'000};

// Leaves those that are ready at the front, and counts them. Each loop has many cache misses under way at once.
std::size_t add_deferred_edges(std::span<TaskRecord*> tasks) {
  for (const TaskRecord* task : tasks) task->prefetch();
  for (const TaskRecord* task : tasks) {
    if (task->has_deferred_edges()) task->prefetch_rest();
  }
  for (const TaskRecord* task : tasks) {
    for (const NodeRef& edge : task->deferred_edges()) __builtin_prefetch(edge.node);
  }
  std::size_t ready = 0;
  for (TaskRecord* const task : tasks) {
    if (task->add_deferred_edges()) tasks[ready++] = task;
  }
  return ready;
}

}  // namespace

TaskRecord* Stealing::collect(std::size_t core) {
  const auto now = Clock::now();
  auto due = next_collection_.load(std::memory_order_relaxed);
  if (now < due || !next_collection_.compare_exchange_strong(due, now + kShortestPeriod)) return nullptr;

  Batch batch;
  std::size_t count = 0;
  const std::size_t first = next_inbox_.load(std::memory_order_relaxed);
  for (std::size_t i = first; i < first + kShards; ++i) {
    TaskDeque& inbox = inboxes_[i % kShards];
    if (inbox.size() > 0) count += inbox.take_oldest(std::span(batch).subspan(count));
    if (count < batch.size()) continue;
    next_inbox_.store(i + 1, std::memory_order_relaxed);
    break;
  }
  if (count == 0) return nullptr;
  const auto period = std::clamp(static_cast<int>(count) * kPeriodForEachTask, kShortestPeriod, kLongestPeriod);
  next_collection_.store(count == batch.size() ? now : now + period, std::memory_order_relaxed);
  return keep(core, batch, add_deferred_edges(std::span(batch).first(count)));
}

void Stealing::place(const Worker& core) {
  const auto position = static_cast<std::size_t>(core.id);
  if (position < places_.size()) places_[position].store({core.numa_node, core.cache}, std::memory_order_relaxed);
}

TaskRecord* Stealing::steal(std::size_t core) {
  constexpr int kNowhere = 3;
  const Place own = places_[core].load(std::memory_order_relaxed);
  TaskDeque* nearest = nullptr;
  int least = kNowhere;
  for (std::size_t i = core + 1; i < core + deques_.size() && least > 0; ++i) {
    const std::size_t victim = i < deques_.size() ? i : i - deques_.size();
    if (deques_[victim].size() == 0) continue;
    const Place place = places_[victim].load(std::memory_order_relaxed);
    const int distance = place.numa_node != own.numa_node ? 2 : place.cache != own.cache ? 1 : 0;
    if (distance >= least) continue;
    least = distance;
    nearest = &deques_[victim];
  }
  Batch batch;
  return nearest == nullptr ? nullptr : keep(core, batch, nearest->take_newer_half(batch));
}

TaskRecord* Stealing::keep(std::size_t core, const Batch& batch, std::size_t count) {
  if (count == 0) return nullptr;
  for (std::size_t i = 0; i < std::min<std::size_t>(count, 2); ++i) batch[i]->prefetch();
  if (count > 1) deques_[core].push_back(std::span(batch).subspan(1, count - 1));
  return batch[0];
}

bool Stealing::may_hold_tasks() const {
  return std::ranges::any_of(inboxes_, &TaskDeque::may_hold_tasks) ||
         std::ranges::any_of(deques_, &TaskDeque::may_hold_tasks);
}

std::size_t Stealing::size() const {
  std::size_t sum = 0;
  for (const TaskDeque& deque : deques_) sum += deque.size();
  for (const TaskDeque& inbox : inboxes_) sum += inbox.count_ready();
  return sum;
}

std::vector<NodeRef> Stealing::list() const {
  std::vector<NodeRef> tasks;
  for (const TaskDeque& deque : deques_) deque.list(tasks);
  for (const TaskDeque& inbox : inboxes_) inbox.list(tasks);
  return tasks;
}

void Stealing::take_all(std::vector<TaskRecord*>& tasks) {
  const auto drain = [&](TaskDeque& deque) {
    Batch batch;
    for (std::size_t count = batch.size(); count == batch.size();) {
      count = deque.take_oldest(batch);
      tasks.insert(tasks.end(), batch.begin(), batch.begin() + static_cast<std::ptrdiff_t>(count));
    }
  };
  std::ranges::for_each(deques_, drain);
  const std::size_t first = tasks.size();
  std::ranges::for_each(inboxes_, drain);
  tasks.resize(first + add_deferred_edges(std::span(tasks).subspan(first)));
}

}  // namespace smlease::detail
