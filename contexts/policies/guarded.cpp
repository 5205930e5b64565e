#include <smlease/contexts/policies/guarded.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/threading/thread_role.hpp>
#include <smlease/contexts/policies/ready_queue.hpp>

#include <cstdint>
#include <map>
#include <unordered_map>
#include <utility>

namespace smlease::detail {
namespace {

class Guarded final : public Policy {
 public:
  Guarded(const PolicyFactory& factory, const std::vector<Worker>& workers, OnPolicyError on_error)
      : on_error_(std::move(on_error)) {
    try {
      inner_ = passively([&] { return factory(workers); });
      if (!inner_) throw UsageError("its factory made no policy");
    } catch (...) {
      take_over();
    }
  }

  ~Guarded() override {
    passively([this] { inner_.reset(); });
  }

  void push(ReadyTask task) override {
    if (!attempt([&] { inner_->push(task); })) return queue_.push(task, task.priority());
    arrivals_.emplace(&task.record(), pushes_++);
  }

  std::optional<ReadyTask> pop(const Worker& worker) override {
    std::optional<ReadyTask> task;
    const auto choose = [&] {
      task = inner_->pop(worker);
      if (!task) return;
      const auto arrival = arrivals_.find(&task->record());
      if (arrival == arrivals_.end()) throw UsageError("it chose a task that is not waiting");
      if (!task->runs_on(worker)) throw UsageError("it chose a task that the worker cannot run");
      arrivals_.erase(arrival);
    };
    return attempt(choose) ? task : queue_.pop(worker);
  }

  bool follows(ReadyTask task, const Worker& worker) override {
    bool answer = true;
    attempt([&] { answer = inner_->follows(task, worker); });
    return answer;
  }

  void resized(const Worker& worker) override {
    attempt([&] { inner_->resized(worker); });
  }

  bool has_task_for_cores() override {
    bool answer = true;
    attempt([&] { answer = inner_->has_task_for_cores(); });
    return answer;
  }

  [[nodiscard]] bool keeps_tasks_for_workers() const override { return ask(&Policy::keeps_tasks_for_workers, true); }
  [[nodiscard]] bool treats_cores_alike() const override { return ask(&Policy::treats_cores_alike, false); }

 private:
  // False if there is no policy of the user's, or is none any more.
  template <class Call>
  bool attempt(Call call) {
    try {
      if (inner_) passively(call);
    } catch (...) {
      take_over();
    }
    return inner_ != nullptr;
  }

  // The safe answer is the one that wakes every worker.
  [[nodiscard]] bool ask(bool (Policy::*question)() const, bool safe) const try {
    return inner_ ? passively([&] { return (*inner_.*question)(); }) : safe;
  } catch (...) {
    on_error_(std::current_exception());
    return safe;
  }

  void take_over() {
    on_error_(std::current_exception());
    passively([this] { inner_.reset(); });
    std::map<std::uint64_t, ReadyTask> in_order;
    for (const auto& [record, arrival] : std::exchange(arrivals_, {})) in_order.emplace(arrival, *record);
    for (const auto& [arrival, task] : in_order) queue_.push(task, task.priority());
  }

  OnPolicyError on_error_;
  std::unique_ptr<Policy> inner_;
  std::unordered_map<TaskRecord*, std::uint64_t> arrivals_;  // Of the tasks that `inner_` has.
  std::uint64_t pushes_ = 0;
  ReadyQueue queue_;
};

}  // namespace

PolicyFactory guarded(PolicyFactory factory, OnPolicyError on_error) {
  return [factory = std::move(factory), on_error = std::move(on_error)](const std::vector<Worker>& workers) {
    return std::make_unique<Guarded>(factory, workers, on_error);
  };
}

}  // namespace smlease::detail
