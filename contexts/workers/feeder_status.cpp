// What a device worker says of the tasks that it has.
#include <smlease/contexts/workers/feeder.hpp>

namespace smlease::detail {

std::vector<TaskStatus> Feeder::locate() const {
  std::vector<TaskStatus> tasks;
  const auto add = [&](Node* task, TaskState state, std::string_view cause) {
    tasks.push_back({task->ref(), state, cause, worker_});
  };
  const bool without_sms = admission_.sms().empty() && !station_.departing;
  const TaskState for_want_of_sms = admission_.grant().reach.empty() ? TaskState::parked : TaskState::awaiting_loan;
  constexpr std::string_view kNoSms = "is parked in a marked launch: its context has no SMs, and no loan, on";

  for (const Pipeline& pipeline : launcher_.pipelines()) {
    for (Node* const task : pipeline.tasks()) {
      if (without_sms && pipeline.has_marked_work()) {
        add(task, for_want_of_sms, kNoSms);
      } else {
        add(task, TaskState::on_device, "is queued or running on");
      }
    }
  }
  for (const Staged& staged : staged_) {
    if (staged.lacks_room()) {
      add(staged.task, TaskState::awaiting_memory, "waits for room for its handles on");
    } else if (!staged.has_data()) {
      add(staged.task, TaskState::preparing, "waits for its handles to be copied to");
    } else if (without_sms) {
      add(staged.task, for_want_of_sms, launcher_.is_in_a_body() ? kNoSms : "waits for a loan of SMs on");
    } else if (launcher_.is_in_a_body()) {
      add(staged.task, TaskState::running, "is being launched on");
    } else if (admission_.needs_loan(*staged.task)) {
      add(staged.task, TaskState::awaiting_loan,
          "waits for its lenders to stay idle: its library kernels cannot be called back, and its context has no whole "
          "group of SMs of its own on");
    } else {
      add(staged.task, TaskState::ready, "is ready, and waits for its turn on");
    }
  }
  return tasks;
}

}  // namespace smlease::detail
