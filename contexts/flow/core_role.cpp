#include <smlease/contexts/flow/core_role.hpp>

#include <smlease/common/error.hpp>
#include <smlease/contexts/flow/task_flow.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <thread>

namespace smlease::detail {
namespace {

// A resize, a lender, cancelling and closing can each end the wait for a core, so it polls, at its leisure.
constexpr std::chrono::microseconds kBetweenLooks{500};

constexpr std::string_view kWaitsInBody = "waits in its body on";

}  // namespace

void Activity::note(const std::optional<TaskStatus>& hindrance) {
  const std::scoped_lock lock(lock_);
  hindrance_ = hindrance;
}

void Activity::enter_thread(std::optional<std::thread::id> team_submitter) {
  const std::scoped_lock lock(lock_);
  thread_ = gettid();
  team_submitter_ = team_submitter;
}

// From the bottom, as far as it holds still.
std::vector<NodeRef> Activity::read_stack() const {
  std::vector<NodeRef> stack;
  for (std::size_t level = 0; level == stack.size() && level < depth(); ++level) {
    const NodeRef task = at(level)->ref();
    Node::if_in_use(task, [&] {
      const bool is_there = level < depth() && at(level) == task.node;
      if (is_there && (level == 0 || at(level - 1)->ref() == stack.back())) stack.push_back(task);
    });
  }
  return stack;
}

void Activity::locate(const Worker& core, std::vector<TaskStatus>& tasks) const {
  const std::scoped_lock lock(lock_);
  const std::vector<NodeRef> stack = read_stack();
  if (stack.empty()) return;
  TaskStatus status = hindrance_.value_or(TaskStatus{.cause = "is running on"});
  status.task = stack.back();
  status.worker = core;
  status.thread = thread_;
  status.team_submitter = team_submitter_;
  tasks.push_back(status);
  for (std::size_t level = stack.size() - 1; level > 0; --level) {
    tasks.push_back({stack[level - 1], TaskState::waiting, kWaitsInBody, core, {stack[level]}});
  }
}

std::span<const Access> CoreRole::accesses() const {
  return task() != nullptr ? task()->accesses() : std::span<const Access>();
}

void CoreRole::before_waiting() {
  if (waits_ == 0) let_go();
  if (waits_++ == 0) waits_for({});
}

void CoreRole::waits_for(const Awaited& awaited) {
  activity_.note(TaskStatus{.state = TaskState::waiting, .cause = kWaitsInBody, .awaited = awaited});
}

std::exception_ptr CoreRole::after_waiting() { return --waits_ > 0 || task() == nullptr ? nullptr : await_cores(); }

std::exception_ptr CoreRole::await_cores() {
  activity_.note({});
  if (take_cores()) return nullptr;
  let_go();
  const Scheduler::CoreRequest request(running->scheduler());
  const auto may_serve = [this](const Worker& worker) {
    return worker.kind == DeviceKind::cpu && !(worker.borrowed && task()->needs_team());
  };
  std::exception_ptr error;
  while (!error && !take_cores()) {
    const bool parked = std::ranges::none_of(running->workers(), may_serve);
    activity_.note(TaskStatus{.state = parked ? TaskState::parked : TaskState::awaiting_loan,
                              .cause = "needs a core to go on, since its context has none left; it began on"});
    if (parked && (running->gives_up_on(*task()) || running->is_cancelled(*task()))) {
      error = std::make_exception_ptr(
          Error(fmt::format("it was cancelled: context '{}' was left with no core to finish it on", running->name())));
      leave_leases();
    }
    std::this_thread::sleep_for(kBetweenLooks);
  }
  activity_.note({});
  return error;
}

}  // namespace smlease::detail
