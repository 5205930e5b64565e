// Which replicas of a handle are valid, and the copies that make others so.
#include <smlease/interfaces/memory/contents.hpp>

#include <smlease/common/error.hpp>
#include <smlease/interfaces/store/store.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace smlease::detail {

bool Contents::resident(MemoryId memory) {
  const std::scoped_lock lock(mutex_);
  return replica(memory).valid || replica(memory).arrival.pending() || (backed_ && whole_->resident(memory));
}

void Contents::warm() const {
  __builtin_prefetch(&mutex_);
  __builtin_prefetch(&invalid_);
  const auto lines = std::as_bytes(std::span(replicas_));
  for (std::size_t at = 0; at < lines.size(); at += kCacheLine) __builtin_prefetch(&lines[at]);
  __builtin_prefetch(layout_.shape.data());
}

bool Contents::prepare(MemoryId memory, Mode mode) {
  const std::scoped_lock lock(mutex_);
  const bool quiet = poll_transfers();
  if (replica(memory).lacks_constants) return send_constants(memory), false;
  if (reads(mode)) {
    if (!invalid_.none()) require_contents();
    if (!fetch(memory)) return false;
  }
  place(memory);
  return writes(mode) ? quiet : !replica(memory).constants.pending();
}

void Contents::require_contents() {
  if (auto failure = invalid_.failure()) throw Spoiled{std::move(failure)};
  if (!fill_) {
    throw UsageError(fmt::format("{} is read, but {} has not been written since it was made or invalidated", name_,
                                 invalid_.total() ? "it" : "some of it"));
  }
  place(MemoryId::host);
  fill_(operand(MemoryId::host));
  keep_only(&replica(MemoryId::host), {});
}

void Contents::begin_writing(MemoryId memory, Mode mode) {
  const auto begun = [&] {
    const std::scoped_lock lock(mutex_);
    if (!poll_transfers()) return false;
    keep_only(&replica(memory), reads(mode) ? std::move(invalid_) : InvalidRegions());
    return true;
  };
  if (!begun()) poll_until(kNever, begun);
}

void Contents::spoil(std::shared_ptr<const Failure> failure) {
  const std::scoped_lock lock(mutex_);
  keep_only(nullptr, {box_, std::move(failure)});
}

bool Contents::bring(MemoryId memory) {
  const std::scoped_lock lock(mutex_);
  const bool quiet = poll_transfers();
  return (invalid_.total() || fetch(memory)) && quiet;
}

bool Contents::bring_home() {
  if (!at_home_) return true;
  if (!bring(layout_.home_memory)) return false;
  if (const auto failure = invalid_regions().failure(); failure && failure->of_step && !failure->reported)
    failure->rethrow();
  return true;
}

bool Contents::clear() {
  const std::scoped_lock lock(mutex_);
  if (!poll_transfers()) return false;
  keep_only(nullptr, {box_, nullptr});
  return true;
}

InvalidRegions Contents::invalid_regions() {
  const std::scoped_lock lock(mutex_);
  return invalid_;
}

// Notes the copies that have ended, and says whether none is left. One that failed is sent again by whoever needs it,
// who then gets the error.
bool Contents::poll_transfers() {
  bool quiet = true;
  for (Replica& target : replicas_) {
    if (target.arrival.poll() == Transfer::State::arrived) {
      target.valid = !invalid_.total();
      publish();
    }
    target.lacks_constants |= target.constants.poll() == Transfer::State::failed;
    target.departure.poll();
    quiet &= !target.arrival.pending() && !target.constants.pending() && !target.departure.pending();
  }
  return quiet;
}

// One step towards a valid replica. The way between two devices leads through the hub.
bool Contents::fetch(MemoryId memory) {
  Replica& target = replica(memory);
  if (target.valid || target.arrival.pending()) return target.valid;
  place(memory);
  if (bytes_ == 0 && device_bytes_ == 0) {
    target.valid = true;
  } else if (backed_ && lies_in_whole(memory)) {
    const std::scoped_lock lock(whole_->mutex_);
    whole_->poll_transfers();
    target.valid = whole_->fetch(memory);
  } else if (on_host(memory)) {
    target.valid = fetch_into_host(memory);
  } else if (!cut_out(memory) && fetch(hub_)) {
    send(hub_, memory);
  }
  publish();
  return target.valid;
}

bool Contents::fetch_into_host(MemoryId memory) {
  if (memory != hub_) {
    if (!fetch(hub_)) return false;
    convert(hub_, memory);
    return true;
  }
  const auto source = std::ranges::find_if(replicas_, &Replica::valid);
  if (source == replicas_.end()) {
    if (const auto failure = invalid_.failure()) std::rethrow_exception(failure->error);
    throw Error(fmt::format("the contents of {} were lost", name_));
  }
  const auto from = static_cast<MemoryId>(source - replicas_.begin());
  if (from == MemoryId::host) {
    convert(from, memory);
    return true;
  }
  send(from, memory);
  return false;
}

void Contents::convert(MemoryId from, MemoryId to) {
  const DeviceFormat& format = *layout_.device_format;
  without_waiting([&] { (to == hub_ ? format.to_device : format.to_host)(operand(from), operand(to)); });
  store_.count_conversion(to == hub_);
}

void Contents::send(MemoryId from, MemoryId to) {
  const MemoryId device = from == hub_ ? to : from;
  pin_for(device);
  const auto pieces = pieces_in(device);
  std::vector<Copy> copies;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (pieces[i].constant) continue;
    add_copies(copies, to == device ? Direction::to_device : Direction::to_host, replica(to).buffers[i],
               replica(from).buffers[i], geometry_in(device)[i].extents);
  }
  replica(to).arrival = store_.send(device, copies);
}

bool Contents::is_last_valid(MemoryId memory) const {
  return !backed_ && replica(memory).valid && std::ranges::count_if(replicas_, &Replica::valid) == 1;
}

void Contents::keep_only(const Replica* valid, InvalidRegions invalid) {
  invalid_ = std::move(invalid);
  for (Replica& other : replicas_) other.valid = &other == valid && !invalid_.total();
  backed_ = false;
  publish();
}

void Contents::publish() {
  const auto copies = std::ranges::count_if(replicas_, [](const Replica& r) { return r.valid || r.arrival.pending(); });
  const Mode most = copies == 1 ? Mode::read_write : Mode::read;
  const bool usable = replica(MemoryId::host).valid && invalid_.none();
  const std::uint8_t allows = usable ? static_cast<std::uint8_t>(most) : 0;
  // Submitting threads read this cache line too.
  if (allows != host_allows_.load(std::memory_order_relaxed)) host_allows_.store(allows, std::memory_order_release);
}

}  // namespace smlease::detail
