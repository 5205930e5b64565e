#include <smlease/contexts/monitoring/busy_log.hpp>

#include <algorithm>

namespace smlease::detail {
namespace {

constexpr std::size_t kMostLoggedTasks = 20'000;
constexpr std::size_t kMostSpans = 1000;
constexpr auto kLongestJoinedGap = std::chrono::microseconds(20);

}  // namespace

void BusyLog::restart() {
  const std::scoped_lock lock(mutex_);
  busy_times_ = {};
  tasks_ = 0;
  latest_.clear();
}

bool BusyLog::add(const BusySpan& span) {
  const std::scoped_lock lock(mutex_);
  if (busy_times_.full_since) return false;
  std::vector<BusySpan>& spans = busy_times_.spans;
  const auto [latest, first] = latest_.try_emplace({span.kind, span.index});
  BusySpan* last = first ? nullptr : &spans[latest->second];
  if (last != nullptr && last->whole_lease == span.whole_lease && span.begin <= last->end + kLongestJoinedGap) {
    last->begin = std::min(last->begin, span.begin);
    last->end = std::max(last->end, span.end);
  } else {
    latest->second = spans.size();
    spans.push_back(span);
  }
  if (++tasks_ == kMostLoggedTasks || spans.size() == kMostSpans) busy_times_.full_since = span.end;
  return !busy_times_.full_since;
}

BusyTimes BusyLog::read() const {
  const std::scoped_lock lock(mutex_);
  return busy_times_;
}

}  // namespace smlease::detail
