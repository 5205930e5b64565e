#include <smlease/contexts/workers/feeder.hpp>

#include <algorithm>

namespace smlease::detail {
namespace {

// Tasks whose data is copied in while others run.
constexpr std::size_t kLookahead = 4;

// Tasks queued between two looks at what has finished.
constexpr int kBurst = 16;

}  // namespace

Feeder::Feeder(const Worker& worker, std::span<const std::shared_ptr<TaskFlow>> flows, Launcher& launcher,
               Station& station, Demand& demand)
    : worker_(worker), launcher_(launcher), admission_(launcher.admission()), station_(station), demand_(demand) {
  for (const auto& flow : flows) bindings_.push_back({flow, worker_});
}

void Feeder::announce_grant() {
  for (WorkerBinding& binding : bindings_) {
    binding.worker.sms = station_.lease != nullptr ? admission_.sms().size() : 0;
    binding.worker.borrowed = !admission_.grant().keeps_any;
    binding.flow->scheduler().resized(binding.worker);
  }
}

bool Feeder::feed() {
  for (int round = 0; round < kBurst; ++round) {
    bool moved = take();
    moved |= issue_staged();
    // Chains give way to a task that is waiting for room, or it could wait for ever.
    if (std::ranges::none_of(staged_, &Staged::has_data)) {
      for (Pipeline& pipeline : launcher_.pipelines()) moved |= !pipeline.empty() && follow(pipeline);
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
    if (launcher_.is_guest(binding) && admission_.grant().own.empty()) continue;
    if (full && !binding.flow->scheduler().has_urgent(worker_.kind)) continue;
    if (TaskRecord* const task = binding.pop()) {
      station_.active = true;
      demand_.set_busy(true);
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
  if (!staged.lacks_room()) demand_.set_busy(true);
  const auto ticket = staged.has_data() ? admission_.admit(task, nullptr) : std::nullopt;
  if (!ticket || !launcher_.claim(*staged.binding)) return false;
  launcher_.issue(*staged.binding, task, *ticket);
  return true;
}

// Queues a task that waits only for tasks in this pipeline, whose order the device keeps.
bool Feeder::follow(Pipeline& pipeline) {
  if (pipeline.has_failures() || stopped_) return false;
  Node* const next = Node::next_in_line(pipeline.tasks());
  if (next == nullptr) return false;
  const auto binding =
      std::ranges::find(bindings_, &next->sink(), [](const WorkerBinding& s) -> Sink* { return s.flow.get(); });
  if (binding == bindings_.end()) return false;
  auto& task = static_cast<TaskRecord&>(*next);
  if (!task.runs_on(worker_)) return false;

  static_cast<void>(refresh());
  const auto ticket = admission_.admit(task, &pipeline);
  if (!ticket || !binding->flow->scheduler().follows(task, binding->worker)) return false;
  if (!prepare_ahead(task, worker_.memory, [&] { return launcher_.claim(*binding); })) return false;
  if (Node::take_over(pipeline.tasks(), task)) pipeline.seal();  // The others need not wait for this one too.
  launcher_.issue(*binding, task, *ticket);
  return true;
}

void Feeder::give_back_stranded() {
  std::erase_if(staged_, [this](const Staged& staged) {
    if (!stopped_ && !admission_.grant().reach.empty() && !launcher_.is_guest(*staged.binding)) return false;
    staged.task->release();
    staged.binding->flow->route(*staged.task);
    return true;
  });
}

bool Feeder::lacks_room_for_all() const { return has_tasks() && std::ranges::all_of(staged_, &Staged::lacks_room); }

bool Feeder::wants_sms() const {
  const auto wants = [this](const WorkerBinding& binding) {
    return (!launcher_.is_guest(binding) || admission_.grant().keeps_any) &&
           binding.flow->scheduler().wants(worker_.kind);
  };
  return admission_.sms().empty() && !admission_.grant().reach.empty() && !stopped_ &&
         std::ranges::any_of(bindings_, wants);
}

bool Feeder::may_have_work() const {
  const auto served = std::span(bindings_).first(admission_.grant().keeps_any ? bindings_.size() : 1);
  return std::ranges::any_of(served, &WorkerBinding::may_have_work);
}

}  // namespace smlease::detail
