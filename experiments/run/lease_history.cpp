#include <smlease/experiments/run/lease_history.hpp>

#include <algorithm>
#include <map>
#include <utility>

namespace smlease::experiments {
namespace {

constexpr std::size_t kMostChanges = 400;

}  // namespace

LeaseHistory lease_history_of(const std::vector<LeaseEvent>& history, const Trial& trial, const RunClock& clock) {
  LeaseHistory timeline{.end = clock.end};
  if (!history.empty()) timeline.start = std::clamp(clock.at(history.front().time), 0.0, timeline.end);
  std::map<std::size_t, Holding> at_start;
  std::vector<Holding> changes;
  for (const LeaseEvent& event : history) {
    const auto tenant = std::ranges::find(trial.tenants, event.context, &Tenant::name);
    const double time = std::max(clock.at(event.time), timeline.start);
    if (tenant == trial.tenants.end() || tenant->lease.gpu != event.gpu || time >= timeline.end) continue;
    Holding holding{time, static_cast<std::size_t>(tenant - trial.tenants.begin()), event.sms, event.loan};
    if (time == timeline.start) {
      at_start[holding.tenant] = std::move(holding);
    } else if (changes.size() < kMostChanges) {
      changes.push_back(std::move(holding));
    } else {
      timeline.end = time;
    }
  }
  for (auto& [tenant, holding] : at_start) {
    if (!holding.sms.empty() || !holding.loan.empty()) timeline.holdings.push_back(std::move(holding));
  }
  timeline.holdings.insert(timeline.holdings.end(), changes.begin(), changes.end());
  return timeline;
}

}  // namespace smlease::experiments
