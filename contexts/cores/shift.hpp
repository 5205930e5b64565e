#pragma once

#include <smlease/contexts/cores/core_worker.hpp>

#include <exception>
#include <optional>
#include <vector>

namespace smlease::detail {

/// One thread's time in charge of a core, and the rest of the task during which it was relieved.
class CoreWorker::Shift final : public CoreRole {
 public:
  explicit Shift(CoreWorker& worker);
  ~Shift() override;

  void work();

 private:
  struct Job {
    CoreSeat* seat = nullptr;
    TaskRecord* task = nullptr;
  };

  // Finding and running tasks.
  [[nodiscard]] bool is_current() const { return worker_.version_.load() == version_; }
  [[nodiscard]] bool read_roster();
  template <class Action>
  void for_each_seat(Action action);
  void tell_schedulers(void (Scheduler::*news)());
  void announce();
  [[nodiscard]] static Job take_turn(std::vector<CoreSeat>& seats);
  [[nodiscard]] Job find();
  [[nodiscard]] Job find_for_borrowers();
  [[nodiscard]] Job search();
  void sleep();
  void run_chain(Job job);
  [[nodiscard]] bool run(const CoreSeat& seat, TaskRecord& task, Outcome& outcome);
  void run_closely(const CoreSeat& seat, TaskRecord& task);

  // Leaving the core in the middle of one, and coming back.
  void let_go() override;
  [[nodiscard]] bool take_cores() override;
  void leave_leases() override;
  [[nodiscard]] bool visit(CoreWorker& host);
  void end_visit();
  void relieve();
  void pin(int cpu);

  CoreWorker& worker_;
  Activity activity_;
  std::optional<int> pinned_;
  std::optional<Occupancy::Hold> hold_;
  CoreWorker* host_ = nullptr;  // Of its visit.
  const TaskFlow* visitor_ = nullptr;
  Roster roster_;
  std::uint64_t version_ = 0;
  bool relieved_ = false;
  std::exception_ptr unpinned_;
  Clock::time_point owners_idle_since_ = kNever;
  TaskBatch spent_;
};

}  // namespace smlease::detail
