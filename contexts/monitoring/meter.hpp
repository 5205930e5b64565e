#pragma once

#include <smlease/common/threading/spin.hpp>
#include <smlease/contexts/worker.hpp>
#include <smlease/partition/launch_kind.hpp>

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

namespace smlease::detail {

/// Tasks that take about the same time.
struct TaskSort {
  std::size_t name_hash = 0;
  std::size_t size_class = 0;
  Kinds kinds = 0;

  friend auto operator<=>(const TaskSort&, const TaskSort&) = default;
};

/// Sums up what one context does between two looks of its hypervisor. Thread-safe.
class Meter {
 public:
  struct DeviceUse {
    double seconds = 0;
    LaunchKind kind = LaunchKind::elastic;  ///< Of all that it has ever run there.
  };
  struct Reading {
    double core_seconds = 0;
    double core_seconds_a_task = 0;  ///< Of late. Zero until it is known.
    bool whole_lease = false;        ///< A task is running that uses all the cores that it gets.
    std::map<MemoryId, DeviceUse> devices;
    std::vector<double> latencies;
    std::map<TaskSort, double> mix;  ///< Weights: mostly the tasks to come, and a little of those just run.
  };

  void submitted(const TaskSort& sort);
  void finished(const TaskSort& sort, Clock::duration latency);
  void began_on_cores(int cores, bool whole_lease);
  void ended_on_cores(int cores, bool whole_lease);
  void ran_on_device(const TaskSort& sort, MemoryId memory, double seconds, LaunchKind kind);

  /// Starts the next period.
  [[nodiscard]] Reading read();

 private:
  struct Count {
    std::int64_t unfinished = 0;
    double recent = 0;
  };

  void accrue();

  SpinLock lock_;
  Reading reading_;
  std::map<TaskSort, Count> sorts_;
  int busy_cores_ = 0;
  int whole_leases_ = 0;
  Clock::time_point accrued_until_;
  double recent_core_seconds_ = 0;
  double recent_core_tasks_ = 0;
  bool any_ended_ = false;
};

}  // namespace smlease::detail
