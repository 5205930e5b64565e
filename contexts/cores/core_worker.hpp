#pragma once

#include <smlease/contexts/cores/berth.hpp>
#include <smlease/contexts/cores/occupancy.hpp>
#include <smlease/contexts/workers/seat.hpp>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace smlease::detail {

struct CoreSeat : Seat {
  CpuSet cpus;  ///< All of the context's.
  int borrow_priority = 0;
};

/// The contexts that a core works for.
struct Roster {
  std::vector<CoreSeat> owners;     ///< They take turns.
  std::vector<CoreSeat> borrowers;  ///< By falling priority. They get the core once the owners have left it idle.
  std::chrono::nanoseconds linger{};
};

/// Runs the tasks of one core, one at a time, on a pinned thread. When a task waits for others, a second thread takes
/// over the core, so that no wait can keep a task from running. The first comes back as a *visitor*, beside that
/// thread, to this core or another of its context's.
class CoreWorker {
 public:
  /// What the cores of one machine have in common.
  struct Site {
    const Pin& pin;
    TaskArena& arena;
    Occupancy& occupancy;
    std::deque<CoreWorker>& cores;  ///< By their ids.
    const Berth& berth;             ///< For threads that no lease has room for.
  };

  CoreWorker(WorkerId id, int cpu, const Site& site);
  CoreWorker(const CoreWorker&) = delete;
  CoreWorker& operator=(const CoreWorker&) = delete;
  ~CoreWorker();

  [[nodiscard]] Worker worker() const { return {.id = id_, .index = cpu_}; }
  [[nodiscard]] const std::shared_ptr<Doorbell>& bell() const { return bell_; }

  /// Takes effect after the running task, and those of the visitors that it has no seat for. Returns a version for
  /// `follows`.
  std::uint64_t assign(Roster roster);
  [[nodiscard]] bool follows(std::uint64_t version) const { return followed_.load() >= version; }

  [[nodiscard]] std::vector<Whereabouts> locate() const;

 private:
  class Shift;

  /// False unless the core is that context's, or is lent and the context may borrow it.
  [[nodiscard]] bool admit(const TaskFlow& visitor);
  void dismiss(const TaskFlow* visitor);
  [[nodiscard]] bool has_strangers() const;
  [[nodiscard]] bool has_visiting_owner() const;

  void hire();
  [[nodiscard]] bool take_over();

  const WorkerId id_;
  const int cpu_;
  const Site site_;
  const std::shared_ptr<Doorbell> bell_ = std::make_shared<Doorbell>();
  std::atomic<std::uint64_t> version_ = 0;
  std::atomic<std::uint64_t> followed_ = 0;
  std::atomic<int> visits_ = 0;
  std::atomic<bool> lent_ = false;  // It has borrowers, and has found nothing to do for its owners.

  mutable std::mutex mutex_;
  std::condition_variable visit_ended_;
  std::vector<const TaskFlow*> visitors_;
  std::vector<const TaskFlow*> served_;  // The owners in the roster that it follows.
  std::vector<const Activity*> activities_;
  std::condition_variable vacated_;
  Roster roster_;
  bool vacant_ = false;
  bool stopping_ = false;
  int spares_ = 0;
  std::vector<std::thread> threads_;
};

}  // namespace smlease::detail
