#include <smlease/contexts/cores/occupancy.hpp>

#include <algorithm>

namespace smlease::detail {

bool Occupancy::is_clear(std::list<Request>::const_iterator request) const {
  return exclusive_requests_ == 0 || std::none_of(line_.begin(), request, [&](const Request& other) {
           return (request->exclusive || other.exclusive) && !(request->cpus & other.cpus).empty();
         });
}

Occupancy::Lock::Lock(Occupancy& occupancy, const CpuSet& cpus, bool exclusive) : occupancy_(occupancy) {
  std::unique_lock lock(occupancy.mutex_);
  request_ = occupancy.line_.emplace(occupancy.line_.end(), cpus, exclusive);
  occupancy.exclusive_requests_ += exclusive ? 1 : 0;
  request_->granted = occupancy.is_clear(request_);
  if (exclusive) {
    lock.unlock();
    for (const int cpu : cpus) occupancy.interrupts_.at(cpu)();
    lock.lock();
  }
  request_->turn.wait(lock, [this] { return request_->granted; });
}

Occupancy::Lock::~Lock() {
  const std::scoped_lock lock(occupancy_.mutex_);
  const bool anyone_waits = occupancy_.exclusive_requests_ > 0;
  occupancy_.exclusive_requests_ -= request_->exclusive ? 1 : 0;
  for (auto later = occupancy_.line_.erase(request_); anyone_waits && later != occupancy_.line_.end(); ++later) {
    if (later->granted || !occupancy_.is_clear(later)) continue;
    later->granted = true;
    later->turn.notify_one();
  }
}

}  // namespace smlease::detail
