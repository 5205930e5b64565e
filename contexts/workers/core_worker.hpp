#pragma once

#include <smlease/contexts/workers/occupancy.hpp>
#include <smlease/contexts/workers/seat.hpp>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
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
/// over the core, so that no wait can keep a task from running.
class CoreWorker {
 public:
  using Pin = std::function<void(const CpuSet&)>;

  CoreWorker(WorkerId id, int cpu, const Pin& pin, TaskArena& arena, Occupancy& occupancy);
  CoreWorker(const CoreWorker&) = delete;
  CoreWorker& operator=(const CoreWorker&) = delete;
  ~CoreWorker();

  [[nodiscard]] Worker worker() const { return {.id = id_, .index = cpu_}; }
  [[nodiscard]] const std::shared_ptr<Doorbell>& bell() const { return bell_; }

  /// Takes effect after the running task. Returns a version for `follows`.
  std::uint64_t assign(Roster roster);
  [[nodiscard]] bool follows(std::uint64_t version) const { return followed_.load() >= version; }

 private:
  class Shift;

  void hire();
  [[nodiscard]] bool take_over();

  const WorkerId id_;
  const int cpu_;
  const Pin& pin_;
  TaskArena& arena_;
  Occupancy& occupancy_;
  const std::shared_ptr<Doorbell> bell_ = std::make_shared<Doorbell>();
  std::atomic<std::uint64_t> version_ = 0;
  std::atomic<std::uint64_t> followed_ = 0;

  std::mutex mutex_;
  std::condition_variable vacated_;
  Roster roster_;
  bool vacant_ = false;
  bool stopping_ = false;
  int spares_ = 0;
  std::vector<std::thread> threads_;
};

}  // namespace smlease::detail
