#include <smlease/interfaces/order/stalls.hpp>

#include <algorithm>
#include <optional>

namespace smlease::detail {
namespace {

constexpr std::chrono::milliseconds kFirstLook{50};

[[gnu::tls_model("initial-exec")]] thread_local Vigil* current_vigil = nullptr;

}  // namespace

Vigil::Vigil() : outer_(std::exchange(current_vigil, this)), next_look_(Clock::now() + kFirstLook) {}
Vigil::~Vigil() { current_vigil = outer_; }

bool Stalls::wait(const Wait& wait, Clock::time_point deadline,
                  const std::function<bool(Clock::time_point)>& wait_until) const {
  if (wait_until({})) return true;
  if (origin_.is_inherited()) throw UsageError("a child of fork cannot wait on its parent's runtime: make a new one");
  if (deadline != kNever && Clock::now() >= deadline) return false;
  std::optional<Vigil> own;
  if (deadline == kNever) own.emplace();
  Vigil* const vigil = inspect_ ? current_vigil : nullptr;

  Pause pause(vigil != nullptr ? Awaited{wait.awaited.node, wait.awaited.sink, wait.ending} : Awaited());
  bool met = false;
  for (;;) {
    const Clock::time_point look = vigil != nullptr ? vigil->next_look_ : kNever;
    met = wait_until(std::min(deadline, look));
    if (met || deadline <= look) break;
    if (!vigil->inspect_) vigil->inspect_ = inspect_;
    const Clock::duration rest = vigil->inspect_(wait);
    vigil->next_look_ = Clock::now() + rest;
  }
  if (!wait.ending) pause.resume();
  return met;
}

}  // namespace smlease::detail
