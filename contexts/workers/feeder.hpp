#pragma once

#include <smlease/contexts/tasks/task_status.hpp>
#include <smlease/contexts/workers/launcher.hpp>
#include <smlease/contexts/workers/worker_activity.hpp>

#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace smlease::detail {

/// Finds a launcher's next tasks: ready ones from its contexts, whose data it has copied in, and those that wait only
/// for tasks in one pipeline. For a device worker's thread.
class Feeder {
 public:
  /// `flows` are the context's, then those of the contexts around it.
  Feeder(const Worker& worker, std::span<const std::shared_ptr<TaskFlow>> flows, Launcher& launcher,
         const LeaseClient& client, WorkerActivity& activity);

  /// Passes a new grant on to the launcher and the schedulers, and says whether there was one.
  [[nodiscard]] bool refresh() { return launcher_.refresh() && (announce_grant(), true); }

  /// Issues a few tasks, and says whether anything has moved.
  [[nodiscard]] bool feed();

  /// Hands back the tasks that cannot start here any more.
  void give_back_stranded();

  /// From now on it takes no task, and all that it has are stranded.
  void stop() { stopped_ = true; }

  [[nodiscard]] bool has_tasks() const { return !staged_.empty(); }
  [[nodiscard]] bool lacks_room_for_all() const;

  /// Whether it leaves ready tasks where they are only because its SMs are lent, or have not been vacated yet.
  [[nodiscard]] bool wants_sms() const;
  [[nodiscard]] bool may_have_work() const;

  /// Its own tasks and the launcher's.
  [[nodiscard]] std::vector<TaskStatus> locate() const;

 private:
  /// A task that has been taken but not queued yet.
  struct Staged {
    WorkerBinding* binding;
    TaskRecord* task;
    Progress progress = Progress::copying;

    [[nodiscard]] bool has_data() const { return progress == Progress::ready; }
    [[nodiscard]] bool lacks_room() const { return progress == Progress::no_room; }
  };

  void announce_grant();
  [[nodiscard]] bool take();
  [[nodiscard]] bool issue_staged();
  [[nodiscard]] bool leaves(Staged& staged);
  [[nodiscard]] bool follow(std::size_t pipeline_index);

  const Worker worker_;
  Launcher& launcher_;
  const Admission& admission_;
  const LeaseClient& client_;
  WorkerActivity& activity_;
  std::vector<WorkerBinding> bindings_;
  std::size_t next_binding_ = 0;
  std::vector<Staged> staged_;
  bool stopped_ = false;
};

}  // namespace smlease::detail
