#pragma once

#include <smlease/partition/index_set.hpp>

#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <utility>

namespace smlease::detail {

/// Who is running on which cores, so that a task can have several to itself. Thread-safe.
///
/// All wait in one line and only for those ahead of them, so locks neither deadlock nor starve. A core's thread keeps
/// its lock from task to task, until it is interrupted.
class Occupancy {
  struct Request {
    Request(CpuSet cores, bool alone) : cpus(std::move(cores)), exclusive(alone) {}

    CpuSet cpus;
    bool exclusive;
    bool granted = false;
    std::condition_variable turn;
  };

 public:
  /// Waits until no earlier lock is in the way. Locks that are not exclusive may overlap each other.
  class Lock {
   public:
    Lock(Occupancy& occupancy, const CpuSet& cpus, bool exclusive);
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock();

   private:
    Occupancy& occupancy_;
    std::list<Request>::iterator request_;
  };

  /// Before any lock. `interrupt` must make the core's thread renew its lock after the running task.
  void enrol(int cpu, std::function<void()> interrupt) { interrupts_[cpu] = std::move(interrupt); }

 private:
  [[nodiscard]] bool is_clear(std::list<Request>::const_iterator request) const;

  std::map<int, std::function<void()>> interrupts_;
  std::mutex mutex_;
  std::list<Request> line_;
  int exclusive_requests_ = 0;
};

}  // namespace smlease::detail
