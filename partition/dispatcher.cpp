#include <smlease/partition/dispatcher.hpp>
#include <smlease/partition/protocol.hpp>

#include <algorithm>

namespace smlease::detail {
namespace {

using namespace std::chrono_literals;
using Kind = AttemptOrder::Kind;

constexpr std::uint64_t kNarrowestWindow = 2;
/// While leases keep changing, the window holds about this much work: every queued attempt may be wasted.
constexpr Clock::duration kWindowSpan = 60us;
constexpr Clock::duration kCalm = 50ms;

/// Stream queries take the driver's locks, so they start only when no progress shows, and then thin out.
constexpr Clock::duration kShortestPause = 15us;
constexpr Clock::duration kLongestPause = 200us;
constexpr Clock::duration kFirstOccupancyCheck = 40us;
constexpr Clock::duration kLongestOccupancyPause = 10ms;

/// Streams share few hardware queues. Beyond this many, idle ones are replaced, and occupancy checks add no helper.
constexpr int kFewStreams = 4;

}  // namespace

Dispatcher::Dispatcher(LaneDevice& device) : device_(device), slots_(2 * kWidestWindow), slot_users_(kSlots) {
  slot_users_[0] = 1;
}

void Dispatcher::poll() {
  if (finished_ == launched_) return;
  const Clock::time_point now = device_.now();
  collect(now);
  if (finished_ == launched_) return;

  const LeaseView& lease = device_.lease();
  if (lease.epoch != epoch_) {
    epoch_ = lease.epoch;
    if (started_ > 0) disturb(now);
    watch_head(now);
    if (lease.grown != grown_) check_at_ = now;
  }
  if (!has_started()) {
    grown_ = lease.grown;
    watch_head(now);
  } else if (now >= check_at_) {
    check(lease, now);
  }
  feed(lease);
}

/// Notes the launches that have finished, and returns whether there were any.
bool Dispatcher::collect(Clock::time_point now) {
  const Turn before = finished_;
  while (has_started() && device_.has_finished(finished_ + 1, head_slot())) ++finished_;
  if (finished_ == before) return false;

  // A launch that only the chain had has finished, so the chain's earlier attempts have ended.
  if (finished_ > shared_) streams_[*chain_].first = finished_;
  chained_ = chain_drained_ ? finished_ : std::max(chained_, finished_);
  chain_drained_ = false;

  const auto window_span = (now - watched_since_) * window_ / (finished_ - before);
  if (window_span < kWindowSpan || now - disturbed_at_ > kCalm) window_ = std::min(2 * window_, kWidestWindow);
  watch_head(now);
  return true;
}

void Dispatcher::watch_head(Clock::time_point now) {
  watched_since_ = now;
  check_at_ = now + kShortestPause;
  occupancy_check_at_ = now + kFirstOccupancyCheck;
}

void Dispatcher::disturb(Clock::time_point now) {
  window_ = kNarrowestWindow;
  disturbed_at_ = now;
}

/// Looks for a reason why the head is unfinished, other than that it takes time.
void Dispatcher::check(const LeaseView& lease, Clock::time_point now) {
  check_at_ = now + std::clamp((now - watched_since_) / 2, kShortestPause, kLongestPause);
  if (lease.sms == 0) {
    check_at_ = now + kLongestPause;
    query_streams();  // Only to learn of faults.
    return;
  }
  if (lease.grown != grown_ && restart(lease, Kind::helper)) return;

  query_streams();
  if (collect(now)) return;
  const int busy = busy_streams();
  if (busy == 0) {
    disturb(now);
    restart(lease, Kind::replay);
    return;
  }
  const Stream& chain = streams_[*chain_];
  chain_drained_ = !chain.busy;
  const bool fills_the_lease = lease.exact && chain.cover == lease.cover && chain.busy;
  if (!fills_the_lease && now >= occupancy_check_at_) check_occupancy(lease, now);
}

/// Blocks that land outside the lease leave at once, and can do so before any place inside is free.
void Dispatcher::check_occupancy(const LeaseView& lease, Clock::time_point now) {
  const std::optional<bool> underfilled = device_.is_underfilled(finished_ + 1, occupancy_check_at_);
  if (!underfilled) {
    check_at_ = now + kShortestPause;
    return;
  }
  occupancy_check_at_ = now + std::clamp(now - watched_since_, kFirstOccupancyCheck, kLongestOccupancyPause);
  if (!*underfilled) return;
  if (chain_drained_) {
    restart(lease, Kind::helper);
  } else if (busy_streams() < kFewStreams) {
    const std::optional<int> stream = idle_stream(lease.cover);
    if (!stream || stream == chain_) return;  // If the chain has just run dry, the next check sees to it.
    issue(finished_ + 1, *stream, Kind::helper);
    shared_ = std::max(shared_, finished_ + 1);
  }
}

/// Begins a new chain at the head. Attempts on the old one still do what they can.
bool Dispatcher::restart(const LeaseView& lease, Kind kind) {
  const std::optional<int> stream = idle_stream(lease.cover);
  if (!stream) return false;
  const Turn started = started_;
  if (!issue(finished_ + 1, *stream, kind)) return false;
  chain_ = stream;
  chained_ = finished_ + 1;
  chain_drained_ = false;
  shared_ = started;
  grown_ = lease.grown;
  return true;
}

void Dispatcher::feed(const LeaseView& lease) {
  if (lease.sms == 0 || chain_drained_) return;
  while (chained_ < std::min(launched_, finished_ + window_)) {
    if (chain_ && streams_[*chain_].cover == lease.cover) {
      if (!issue(chained_ + 1, *chain_, Kind::replay)) return;
      ++chained_;
    } else if (chained_ > finished_ || !restart(lease, Kind::replay)) {
      return;  // A chain on the wrong cover runs dry first.
    }
  }
}

/// `kind` counts only if the launch has had an attempt before. Fails if there is no slot for the next launch.
bool Dispatcher::issue(Turn turn, int stream, Kind kind) {
  if (turn > started_) {
    const std::optional<int> next = free_slot();
    if (!next) return false;
    slots_[(turn + 1).value() % slots_.size()] = *next;
    kind = Kind::first;
  }
  device_.issue({turn, kind, stream, slot_of(turn - 1), slot_of(turn), slot_of(turn + 1)});
  if (kind == Kind::first) {
    started_ = turn;
    last_slot_ = slot_of(turn + 1);
    slot_users_[last_slot_] = turn + 1;
  }
  Stream& target = streams_[stream];
  if (!target.busy) target.first = turn;
  target.last = turn;
  target.busy = true;
  return true;
}

/// A slot is free once every attempt at its launch has ended: a straggler could still draw a ticket from it.
std::optional<int> Dispatcher::free_slot() {
  for (int step = 1; step <= kSlots; ++step) {
    const int slot = (last_slot_ + step) % kSlots;
    const Turn user = slot_users_[slot];
    const auto holds_it = [&](const Stream& s) { return s.busy && s.first <= user && user <= s.last; };
    if (user <= finished_ && std::ranges::none_of(streams_, holds_it)) return slot;
  }
  query_streams();
  return std::nullopt;
}

std::optional<int> Dispatcher::idle_stream(int cover) {
  const int count = static_cast<int>(streams_.size());
  const auto known_idle = [&](auto suits) -> std::optional<int> {
    const auto found = std::ranges::find_if(streams_, [&](const Stream& s) { return !s.busy && suits(s); });
    return found == streams_.end() ? std::nullopt : std::optional{static_cast<int>(found - streams_.begin())};
  };
  const auto has_cover = [&](const Stream& s) { return s.cover == cover; };
  if (const auto stream = known_idle(has_cover)) return stream;
  query_streams();
  if (const auto stream = known_idle(has_cover)) return stream;

  const int stream = count < kFewStreams ? count : known_idle([](const Stream&) { return true; }).value_or(count);
  if (stream == kMostStreams) return std::nullopt;
  device_.open_stream(stream, cover);
  streams_.resize(std::max(count, stream + 1));
  streams_[stream] = {.cover = cover};
  return stream;
}

void Dispatcher::query_streams() {
  for (int index = 0; Stream& stream : streams_) {
    stream.busy = stream.busy && !device_.is_idle(index);
    ++index;
  }
}

int Dispatcher::busy_streams() const { return static_cast<int>(std::ranges::count(streams_, true, &Stream::busy)); }

}  // namespace smlease::detail
