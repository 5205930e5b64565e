#include <smlease/contexts/monitoring/meter.hpp>

#include <algorithm>
#include <utility>

namespace smlease::detail {
namespace {

constexpr std::size_t kMostLatencies = 1U << 14U;

// What is left of the past after a period in which tasks ended.
constexpr double kMemory = 0.8;
constexpr double kForgotten = 1e-3;
constexpr double kRecentWeight = 0.01;

}  // namespace

void Meter::submitted(const TaskSort& sort) {
  const std::scoped_lock lock(lock_);
  ++sorts_[sort].unfinished;
}

void Meter::finished(const TaskSort& sort, Clock::duration latency) {
  const std::scoped_lock lock(lock_);
  --sorts_[sort].unfinished;
  if (reading_.latencies.size() < kMostLatencies) reading_.latencies.push_back(to_seconds(latency));
}

void Meter::began_on_cores(int cores, bool whole_lease) {
  const std::scoped_lock lock(lock_);
  accrue();
  busy_cores_ += cores;
  whole_leases_ += whole_lease ? 1 : 0;
}

void Meter::ended_on_cores(int cores, bool whole_lease) {
  const std::scoped_lock lock(lock_);
  accrue();
  busy_cores_ -= cores;
  whole_leases_ -= whole_lease ? 1 : 0;
  ++recent_core_tasks_;
  any_ended_ = true;
}

void Meter::ran_on_device(const TaskSort& sort, MemoryId memory, double seconds, LaunchKind kind) {
  const std::scoped_lock lock(lock_);
  ++sorts_[sort].recent;
  DeviceUse& use = reading_.devices[memory];
  use.seconds += seconds;
  use.kind = std::max(use.kind, kind);
  any_ended_ = true;
}

void Meter::accrue() {
  const auto now = Clock::now();
  const double seconds = busy_cores_ * to_seconds(now - std::exchange(accrued_until_, now));
  reading_.core_seconds += seconds;
  recent_core_seconds_ += seconds;
}

Meter::Reading Meter::read() {
  const std::scoped_lock lock(lock_);
  accrue();
  Reading reading = std::exchange(reading_, {});
  for (const auto& [memory, use] : reading.devices) reading_.devices[memory].kind = use.kind;
  reading.whole_lease = whole_leases_ > 0;
  if (recent_core_tasks_ > kForgotten) reading.core_seconds_a_task = recent_core_seconds_ / recent_core_tasks_;

  const double memory = std::exchange(any_ended_, false) ? kMemory : 1;
  recent_core_seconds_ *= memory;
  recent_core_tasks_ *= memory;
  std::erase_if(sorts_,
                [](const auto& sort) { return sort.second.unfinished == 0 && sort.second.recent < kForgotten; });
  for (auto& [sort, count] : sorts_) {
    reading.mix[sort] = static_cast<double>(count.unfinished) + kRecentWeight * count.recent;
    count.recent *= memory;
  }
  return reading;
}

}  // namespace smlease::detail
