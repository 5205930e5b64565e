#include <smlease/contexts/workers/feeder.hpp>

#include <algorithm>

namespace smlease::detail {
namespace {

// Tasks whose data is copied in while others run.
constexpr std::size_t kLookahead = 4;

// Tasks queued between two looks at what has finished.
constexpr int kBurst = 16;

Admission::Candidate candidate(const TaskRecord& task) { return {*task.codelet, task.bytes(), task.priority}; }

}  // namespace

Feeder::Feeder(const Worker& worker, std::span<const std::shared_ptr<TaskFlow>> flows, Launcher& launcher,
               const LeaseClient& client, WorkerActivity& activity)
    : worker_(worker), launcher_(launcher), admission_(launcher.admission()), client_(client), activity_(activity) {
  for (const auto& flow : flows) bindings_.push_back({flow, worker_});
}

void Feeder::announce_grant() {
  for (WorkerBinding& binding : bindings_) {
    binding.worker.sms = client_.lease() != nullptr ? admission_.sms().size() : 0;
    binding.worker.borrowed = !admission_.grant().keeps_any();
    binding.flow->scheduler().resized(binding.worker);
  }
}

bool Feeder::feed() {
  for (int round = 0; round < kBurst; ++round) {
    bool moved = take();
    moved |= issue_staged();
    // Chains give way to a task that is waiting for room, or it could wait for ever.
    if (std::ranges::none_of(staged_, &Staged::has_data)) {
      for (std::size_t i = 0; i < Admission::kPipelines; ++i) moved |= follow(i);
    }
    if (!moved) return launcher_.seal(), round > 0;
  }
  return true;
}

// Takes a task from one of the contexts, which take turns.
bool Feeder::take() {
  if (stopped_ || admission_.sms().empty() || staged_.size() >= kLookahead) return false;
  const bool full = std::ranges::any_of(staged_, &Staged::has_data);
  for (std::size_t i = 0; i < bindings_.size(); ++i) {
    WorkerBinding& binding = bindings_[next_binding_++ % bindings_.size()];
    if (launcher_.is_outer(binding) && admission_.grant().own.empty()) continue;
    if (full && !binding.flow->scheduler().has_urgent(worker_.kind)) continue;
    if (TaskRecord* const task = binding.pop()) {
      activity_.set_has_work(true);
      activity_.set_busy(true);
      staged_.push_back({&binding, task});
      return true;
    }
  }
  return false;
}

bool Feeder::issue_staged() {
  for (auto staged = staged_.begin(); staged != staged_.end(); ++staged) {
    static_cast<void>(refresh());
    if (!leaves(*staged)) continue;
    staged_.erase(staged);
    return true;
  }
  return false;
}

// Takes a step with the task, and says whether it has gone: to the device, back to its context, or to its end.
bool Feeder::leaves(Staged& staged) {
  TaskRecord& task = *staged.task;
  try {
    staged.binding->flow->check(task);
    if (!staged.has_data()) staged.progress = prepare(task, worker_.memory);
    if (staged.progress == Progress::too_large) staged.binding->pass_on(task);
    if (staged.progress == Progress::too_large || staged.progress == Progress::set_aside) return true;
  } catch (...) {
    launcher_.reject(task);
    return true;
  }
  if (!staged.lacks_room()) activity_.set_busy(true);
  const auto ticket = staged.has_data() ? admission_.admit(candidate(task)) : std::nullopt;
  if (!ticket || !launcher_.may_issue(*staged.binding)) return false;
  launcher_.issue(*staged.binding, task, *ticket);
  return true;
}

// Queues a task that waits only for tasks in this pipeline, whose order the device keeps.
bool Feeder::follow(std::size_t pipeline_index) {
  Pipeline& pipeline = launcher_.pipelines()[pipeline_index];
  if (pipeline.empty() || pipeline.has_failures() || stopped_) return false;
  Node* const next = Node::next_in_line(pipeline.tasks());
  if (next == nullptr) return false;
  const auto binding =
      std::ranges::find(bindings_, &next->sink(), [](const WorkerBinding& s) -> Sink* { return s.flow.get(); });
  if (binding == bindings_.end()) return false;
  auto& task = static_cast<TaskRecord&>(*next);
  if (!task.runs_on(worker_)) return false;

  static_cast<void>(refresh());
  const auto ticket = admission_.admit(candidate(task), pipeline_index);
  if (!ticket || !binding->flow->scheduler().follows(task, binding->worker)) return false;
  if (!prepare_ahead(task, worker_.memory, [&] { return launcher_.may_issue(*binding); })) return false;
  if (Node::take_over(pipeline.tasks(), task)) pipeline.seal();  // The others need not wait for this one too.
  launcher_.issue(*binding, task, *ticket);
  return true;
}

void Feeder::give_back_stranded() {
  std::erase_if(staged_, [this](const Staged& staged) {
    if (!stopped_ && !admission_.grant().reach.empty() && !launcher_.is_outer(*staged.binding)) return false;
    staged.task->release();
    staged.binding->flow->route(*staged.task);
    return true;
  });
}

bool Feeder::lacks_room_for_all() const { return has_tasks() && std::ranges::all_of(staged_, &Staged::lacks_room); }

bool Feeder::wants_sms() const {
  const auto wants = [this](const WorkerBinding& binding) {
    return (!launcher_.is_outer(binding) || admission_.grant().keeps_any()) &&
           binding.flow->scheduler().wants(worker_.kind);
  };
  return admission_.sms().empty() && !admission_.grant().reach.empty() && !stopped_ &&
         std::ranges::any_of(bindings_, wants);
}

bool Feeder::may_have_work() const {
  const auto served = std::span(bindings_).first(admission_.grant().keeps_any() ? bindings_.size() : 1);
  return std::ranges::any_of(served, &WorkerBinding::may_have_work);
}

std::vector<TaskStatus> Feeder::locate() const {
  std::vector<TaskStatus> tasks;
  const auto add = [&](Node* task, TaskState state, std::string_view cause) {
    tasks.push_back({task->ref(), state, cause, worker_});
  };
  const bool without_sms = admission_.sms().empty() && !client_.is_vacating();
  const TaskState for_want_of_sms = admission_.grant().reach.empty() ? TaskState::parked : TaskState::awaiting_loan;
  constexpr std::string_view kNoSms = "is parked in a marked launch: its context has no SMs, and no loan, on";

  for (const Pipeline& pipeline : launcher_.pipelines()) {
    for (Node* const task : pipeline.tasks()) {
      if (without_sms && pipeline.load().has_elastic_work()) {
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
    } else if (admission_.needs_loan(*staged.task->codelet)) {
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
