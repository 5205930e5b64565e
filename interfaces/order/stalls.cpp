#include <smlease/interfaces/order/stalls.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <new>
#include <optional>

namespace smlease::detail {
namespace {

constexpr std::chrono::milliseconds kFirstLook{50};

[[gnu::tls_model("initial-exec")]] thread_local SlicedWait* current_sliced_wait = nullptr;

// A task's pause needs another thread for its core. While there is none, a wait that must not throw keeps the core.
// False if the wait has ended meanwhile.
bool begin_pause(std::optional<Pause>& pause, const Wait& wait,
                 const std::function<bool(Clock::time_point)>& wait_until) {
  for (bool first = true; !pause; first = false) {
    try {
      pause.emplace();
    } catch (const ResourceError& error) {
      if (wait.may_refuse && !wait.ending) throw;
      if (first) fmt::print(stderr, "smlease: {} {} keeps its core: {}\n", wait.action, wait.subject, error.what());
      std::this_thread::sleep_for(kFirstLook);
      if (wait_until({})) return false;
    }
  }
  return true;
}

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

  std::optional<Pause> pause;
  if (!begin_pause(pause, wait, wait_until)) return true;
  if (TaskRole* const role = TaskRole::current(); role != nullptr && sliced != nullptr) {
    role->waits_for({wait.awaited.node, wait.awaited.sink, wait.ending});
  }
  bool met = false;
  for (;;) {
    const Clock::time_point look = sliced != nullptr ? sliced->next_look_ : kNever;
    met = wait_until(std::min(deadline, look));
    if (met || deadline <= look) break;
    Clock::duration rest = kFirstLook;
    try {
      if (!sliced->inspect_) sliced->inspect_ = inspect_;
      rest = sliced->inspect_(wait);
    } catch (const std::bad_alloc&) {
      // The stacks of waiting threads may have taken the memory. The wait itself needs none, and goes on.
    }
    sliced->next_look_ = Clock::now() + rest;
  }
  if (!wait.ending) pause->resume();
  return met;
}

}  // namespace smlease::detail
