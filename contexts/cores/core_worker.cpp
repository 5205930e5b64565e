#include <smlease/contexts/cores/core_worker.hpp>

#include <smlease/contexts/cores/worker_thread.hpp>

#include <algorithm>
#include <utility>

namespace smlease::detail {
namespace {

bool is_bound(const std::vector<CoreBinding>& bindings, const TaskFlow* flow) {
  return std::ranges::any_of(bindings, [flow](const WorkerBinding& binding) { return binding.flow.get() == flow; });
}

}  // namespace

CoreWorker::CoreWorker(WorkerId id, int cpu, const Site& site) : id_(id), cpu_(cpu), site_(site) {
  site.occupancy.enrol(cpu, [this] {
    ++version_;
    bell_->ring();
  });
}

CoreWorker::~CoreWorker() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    ++version_;
  }
  vacated_.notify_all();
  bell_->ring();
  for (std::thread& thread : threads_) thread.join();
}

std::uint64_t CoreWorker::assign(CoreAssignment assignment) {
  const std::scoped_lock lock(mutex_);
  std::swap(assignment_, assignment);
  const std::uint64_t version = ++version_;
  if (threads_.empty()) call_thread();
  resumed_ended_.notify_all();
  bell_->ring();
  return version;
}

std::vector<TaskStatus> CoreWorker::locate() const {
  const std::scoped_lock lock(mutex_);
  std::vector<TaskStatus> tasks;
  for (const Activity* activity : activities_) {
    if (const auto status = activity->locate(worker())) tasks.push_back(*status);
  }
  return tasks;
}

// A new owner waits until the core follows its assignment, since the last holder's task may be running till then.
bool CoreWorker::admit(const TaskFlow& flow) {
  const std::scoped_lock lock(mutex_);
  const bool may_borrow = lent_ && !runs_resumed_owner() && is_bound(assignment_.borrowers, &flow);
  const bool has_place = is_bound(assignment_.owners, &flow) && std::ranges::count(served_, &flow) > 0;
  if (!may_borrow && !has_place) return false;
  resumed_.push_back(&flow);
  ++resumed_count_;
  return true;
}

void CoreWorker::dismiss(const TaskFlow* flow) {
  const std::scoped_lock lock(mutex_);
  resumed_.erase(std::ranges::find(resumed_, flow));
  --resumed_count_;
  resumed_ended_.notify_all();
}

bool CoreWorker::runs_unbound_task() const {
  return std::ranges::any_of(resumed_, [this](const TaskFlow* flow) {
    return !is_bound(assignment_.owners, flow) && !is_bound(assignment_.borrowers, flow);
  });
}

bool CoreWorker::runs_resumed_owner() const {
  return std::ranges::any_of(resumed_, [this](const TaskFlow* flow) { return is_bound(assignment_.owners, flow); });
}

// Finds a thread to take charge of the core.
void CoreWorker::call_thread() {
  vacant_ = true;  // First: if no thread can be made, the one that asked comes back.
  if (spares_ == 0) {
    threads_.emplace_back([this] {
      while (take_over()) WorkerThread(*this).work();
    });
  }
  vacated_.notify_one();
}

bool CoreWorker::take_over() {
  std::unique_lock lock(mutex_);
  ++spares_;
  vacated_.wait(lock, [this] { return vacant_ || stopping_; });
  --spares_;
  vacant_ = false;
  return !stopping_;
}

}  // namespace smlease::detail
