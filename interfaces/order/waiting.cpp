#include <smlease/interfaces/order/waiting.hpp>

#include <smlease/common/error.hpp>

#include <algorithm>

namespace smlease::detail {
namespace {

using namespace std::chrono_literals;

[[gnu::tls_model("initial-exec")]] thread_local ThreadRole* current_role = nullptr;

bool spin_until(Clock::time_point deadline, const std::function<bool()>& condition) {
  for (Backoff backoff; !condition(); backoff()) {
    if (Clock::now() >= deadline) return false;
  }
  return true;
}

}  // namespace

ThreadRole* ThreadRole::current() { return current_role; }
ThreadRole::Scope::Scope(ThreadRole& role) : outer_(std::exchange(current_role, &role)) {}
ThreadRole::Scope::~Scope() { current_role = outer_; }

bool may_wait() { return current_role == nullptr || current_role->may_wait(); }

void require_may_wait() {
  require_may_call();
  if (!may_wait()) throw UsageError("a device task or a callback cannot wait for other tasks");
}

void require_may_call() {
  if (current_role != nullptr && !current_role->may_call()) {
    throw UsageError("a policy or a hypervisor cannot call the runtime: it decides by what it is given");
  }
}

Pause::Pause(const Awaited& awaited) : role_(current_role) {
  require_may_wait();
  if (role_ != nullptr) role_->before_waiting(awaited);
}

Pause::~Pause() {
  if (role_ != nullptr) static_cast<void>(role_->after_waiting());
}

void Pause::resume() {
  if (role_ == nullptr) return;
  if (const auto error = std::exchange(role_, nullptr)->after_waiting()) std::rethrow_exception(error);
}

bool Signal::wait_until(Clock::time_point deadline, const std::function<bool()>& condition,
                        const std::function<void()>& before_sleep) {
  if (condition()) return true;
  const auto start = Clock::now();
  if (start >= deadline) return false;
  const Pause pause;
  if (current_role == nullptr && spin_until(std::min(deadline, start + 100us), condition)) return true;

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
