#include <smlease/interfaces/order/stalls.hpp>

#include <algorithm>
#include <optional>

namespace smlease::detail {
namespace {

constexpr std::chrono::milliseconds kFirstLook{50};

[[gnu::tls_model("initial-exec")]] thread_local SlicedWait* current_sliced_wait = nullptr;

}  // namespace

SlicedWait::SlicedWait() : outer_(std::exchange(current_sliced_wait, this)), next_look_(Clock::now() + kFirstLook) {}
SlicedWait::~SlicedWait() { current_sliced_wait = outer_; }

bool Stalls::wait(const Wait& wait, Clock::time_point deadline,
                  const std::function<bool(Clock::time_point)>& wait_until) const {
  if (wait_until({})) return true;
  if (origin_.is_inherited()) throw UsageError("a child of fork cannot wait on its parent's runtime: make a new one");
  if (deadline != kNever && Clock::now() >= deadline) return false;
  std::optional<SlicedWait> own;
  if (deadline == kNever) own.emplace();
  SlicedWait* const sliced = inspect_ ? current_sliced_wait : nullptr;

  Pause pause;
  if (TaskRole* const role = TaskRole::current(); role != nullptr && sliced != nullptr) {
    role->waits_for({wait.awaited.node, wait.awaited.sink, wait.ending});
  }
  bool met = false;
  for (;;) {
    const Clock::time_point look = sliced != nullptr ? sliced->next_look_ : kNever;
    met = wait_until(std::min(deadline, look));
    if (met || deadline <= look) break;
    if (!sliced->inspect_) sliced->inspect_ = inspect_;
    const Clock::duration rest = sliced->inspect_(wait);
    sliced->next_look_ = Clock::now() + rest;
  }
  if (!wait.ending) pause.resume();
  return met;
}

}  // namespace smlease::detail
