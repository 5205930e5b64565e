#include <smlease/common/threading/waiting.hpp>

#include <algorithm>

namespace smlease::detail {
namespace {

using namespace std::chrono_literals;

bool spin_until(Clock::time_point deadline, const std::function<bool()>& condition) {
  for (Backoff backoff; !condition(); backoff()) {
    if (Clock::now() >= deadline) return false;
  }
  return true;
}

}  // namespace

bool Signal::wait_until(Clock::time_point deadline, const std::function<bool()>& condition,
                        const std::function<void()>& before_sleep) {
  if (condition()) return true;
  const auto start = Clock::now();
  if (start >= deadline) return false;
  const Pause pause;
  if (ThreadRole::current() == nullptr && spin_until(std::min(deadline, start + 100us), condition)) return true;

  ++sleepers_;
  if (before_sleep) before_sleep();
  std::unique_lock lock(mutex_);
  const bool met = changed_.wait_until(lock, deadline, condition);
  --sleepers_;
  return met;
}

void Signal::notify() {
  if (!has_sleepers()) return;
  const std::scoped_lock lock(mutex_);
  changed_.notify_all();
}

bool poll_until(Clock::time_point deadline, const std::function<bool()>& condition) {
  if (spin_until(std::min(deadline, Clock::now() + 20ms), condition)) return true;
  while (!condition()) {
    if (Clock::now() >= deadline) return false;
    std::this_thread::sleep_for(50us);
  }
  return true;
}

}  // namespace smlease::detail
