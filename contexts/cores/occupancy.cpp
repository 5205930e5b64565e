#include <smlease/contexts/cores/occupancy.hpp>

#include <algorithm>

namespace smlease::detail {

bool Occupancy::is_clear(std::list<Claim>::const_iterator claim) const {
  return exclusive_claims_ == 0 || std::none_of(line_.begin(), claim, [&](const Claim& other) {
           return (claim->exclusive || other.exclusive) && !(claim->cpus & other.cpus).empty();
         });
}

Occupancy::Hold::Hold(Occupancy& occupancy, const CpuSet& cpus, bool exclusive) : occupancy_(occupancy) {
  std::unique_lock lock(occupancy.mutex_);
  claim_ = occupancy.line_.emplace(occupancy.line_.end(), cpus, exclusive);
  occupancy.exclusive_claims_ += exclusive ? 1 : 0;
  claim_->granted = occupancy.is_clear(claim_);
  if (exclusive) {
    lock.unlock();
    for (const int cpu : cpus) occupancy.interrupts_.at(cpu)();
    lock.lock();
  }
  claim_->turn.wait(lock, [this] { return claim_->granted; });
}

Occupancy::Hold::~Hold() {
  const std::scoped_lock lock(occupancy_.mutex_);
  const bool anyone_waits = occupancy_.exclusive_claims_ > 0;
  occupancy_.exclusive_claims_ -= claim_->exclusive ? 1 : 0;
  for (auto later = occupancy_.line_.erase(claim_); anyone_waits && later != occupancy_.line_.end(); ++later) {
    if (later->granted || !occupancy_.is_clear(later)) continue;
    later->granted = true;
    later->turn.notify_one();
  }
}

}  // namespace smlease::detail
