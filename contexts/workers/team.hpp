#pragma once

#include <smlease/contexts/tasks/task_flow.hpp>
#include <smlease/contexts/workers/occupancy.hpp>

#include <exception>
#include <functional>
#include <mutex>
#include <optional>

namespace smlease::detail {

/// Runs one task on all of its context's cores, as the first thread of an OpenMP team that is held to them.
///
/// The team's threads are made for the task and end with it. Kept any longer they would spin on cores that have other
/// work by then, and OpenMP would count them and take the machine for oversubscribed.
class Team final : public CoreRole {
 public:
  struct Setup {
    const TaskFlow& flow;
    const Worker& worker;  ///< The core that has taken the task. Its thread must have no hold.
    Occupancy& occupancy;
    const std::function<void(const CpuSet&)>& pin;
    std::function<void()> relieve;  ///< Has another thread take over that core.
  };

  explicit Team(Setup setup);

  /// Waits until the cores are free, calls `body` with them, and throws what it threw.
  void run(const std::function<void(const CpuSet&)>& body);

  [[nodiscard]] bool may_wait() const override { return true; }

  // A task that waits lets go of the cores, and goes on with those that its context has afterwards.
  void before_waiting() override;
  void after_waiting() override;

 private:
  void claim();
  void assemble();
  void pin();

  const Setup setup_;
  CpuSet cpus_;
  std::optional<Occupancy::Hold> hold_;
  int waits_ = 0;
  std::mutex mutex_;
  std::exception_ptr failure_;
};

/// Makes the calling thread's OpenMP regions serial, as befits a thread with one core.
void forgo_openmp();

/// The cores that a context has in its own right.
[[nodiscard]] CpuSet own_cores(const TaskFlow& flow);

}  // namespace smlease::detail
