#pragma once

#include <smlease/contexts/lease.hpp>
#include <smlease/contexts/stats.hpp>
#include <smlease/experiments/run/client.hpp>
#include <smlease/experiments/run/result.hpp>

#include <vector>

namespace smlease::experiments {

/// Gathers who held what, and who ran where, from the start of a run's measured time until a few hundred changes.
class TimelineBuilder {
 public:
  TimelineBuilder(const Trial& trial, const RunClock& clock) : trial_(trial), clock_(clock) {}

  /// The cores that a tenant owns now. Only changes are kept.
  void note_cores(std::size_t tenant, const CpuSet& cpus);

  /// `all_busy_times` are the tenants'. For a run that is longer than the runtime's history, it starts where that does.
  [[nodiscard]] RunTimeline build(const std::vector<LeaseEvent>& history,
                                  const std::vector<BusyTimes>& all_busy_times) const;

 private:
  void add_sms(const std::vector<LeaseEvent>& history, RunTimeline& timeline) const;

  const Trial& trial_;
  const RunClock& clock_;
  std::vector<CoreHolding> cores_;
};

}  // namespace smlease::experiments
