#include <smlease/partition/cuda/host/direct_chain.hpp>

#include <algorithm>

namespace smlease::detail {

AttemptNumber DirectChain::ended() const {
  return std::max<AttemptNumber>(load_from_device(ended_flag()), seen_idle_.load());
}

// Of two threads that ask at once the older answer may stay, which is true too.
void DirectChain::query() {
  const AttemptNumber queued = queued_.load();
  if (is_idle(place_.stream.get())) seen_idle_ = queued;
}

AttemptNumber DirectChain::interrupted() const {
  const AttemptNumber number = load_from_device(lane_->status_as<LaneStatus>().interrupted);
  return number > last_interrupted_ ? number : 0;
}

bool DirectChain::has_stopped() const {
  const AttemptNumber last_ended = ended();
  const AttemptNumber last_to_run = interrupted();
  return last_ended >= announced_.load() || (last_to_run != 0 && last_ended >= last_to_run);
}

}  // namespace smlease::detail
