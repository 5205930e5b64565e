#pragma once

#include <smlease/contexts/cores/core_worker.hpp>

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
    TaskFlow& flow;
    const Worker& worker;  ///< The core that has taken the task. Its thread must have unlocked it.
    const CoreWorker::Site& site;
    const ThreadDefaults& defaults;
    Activity& activity;
    std::function<void()> hand_over;  ///< Has another thread take over that core.
    bool exclusive;                   ///< False if the cores are those of a blocked task, which is not waited for.
  };

  explicit Team(Setup setup);

  /// Waits until the cores are free, calls `body` with them, and throws what it threw.
  void run(const std::function<void(const CpuSet&)>& body);

 private:
  void let_go() override;
  [[nodiscard]] bool take_cores() override;
  void leave_leases() override;
  void assemble();
  void pin();

  const Setup setup_;
  CpuSet cpus_;
  std::optional<Occupancy::Lock> core_lock_;
  std::optional<ThreadState> state_;  // Of the first thread, while that runs.
  std::mutex mutex_;
  std::exception_ptr failure_;
};

}  // namespace smlease::detail
