#include <smlease/experiments/run/timeline.hpp>

#include <algorithm>
#include <map>
#include <utility>

namespace smlease::experiments {
namespace {

constexpr std::size_t kMostChanges = 400;

}  // namespace

void TimelineBuilder::note_cores(std::size_t tenant, const CpuSet& cpus) {
  const auto last = std::ranges::find(cores_.rbegin(), cores_.rend(), tenant, &CoreHolding::tenant);
  if (last == cores_.rend()) {
    cores_.push_back({0, tenant, cpus});
  } else if (last->cpus != cpus && cores_.size() < kMostChanges) {
    cores_.push_back({clock_.now(), tenant, cpus});
  }
}

RunTimeline TimelineBuilder::build(const std::vector<LeaseEvent>& history,
                                   const std::vector<BusyTimes>& all_busy_times) const {
  RunTimeline timeline{.end = clock_.end, .cores = cores_};
  if (!history.empty()) timeline.start = std::clamp(clock_.at(history.front().time), 0.0, timeline.end);
  if (cores_.size() >= kMostChanges) timeline.end = std::min(timeline.end, cores_.back().time);
  for (const BusyTimes& busy_times : all_busy_times) {
    if (busy_times.full_since) timeline.end = std::min(timeline.end, clock_.at(*busy_times.full_since));
  }
  // What was recorded of the start says nothing about a history that begins later.
  if (timeline.end <= timeline.start) timeline = {.start = timeline.start, .end = clock_.end, .has_spans = false};
  add_sms(history, timeline);
  for (std::size_t tenant = 0; tenant < all_busy_times.size() && timeline.has_spans; ++tenant) {
    for (const BusySpan& span : all_busy_times[tenant].spans) {
      const double begin = std::max(clock_.at(span.begin), timeline.start);
      const double end = std::min(clock_.at(span.end), timeline.end);
      if (begin < end) timeline.spans.push_back({tenant, span.kind, span.index, span.whole_lease, begin, end});
    }
  }
  return timeline;
}

void TimelineBuilder::add_sms(const std::vector<LeaseEvent>& history, RunTimeline& timeline) const {
  std::map<std::size_t, Holding> at_start;
  std::vector<Holding> changes;
  for (const LeaseEvent& event : history) {
    const auto tenant = std::ranges::find(trial_.tenants, event.context, &Tenant::name);
    const double time = std::max(clock_.at(event.time), timeline.start);
    if (tenant == trial_.tenants.end() || tenant->lease.gpu != event.gpu || time >= timeline.end) continue;
    Holding holding{time, static_cast<std::size_t>(tenant - trial_.tenants.begin()), event.sms, event.loan};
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
}

}  // namespace smlease::experiments
