#include <smlease/common/threading/thread_role.hpp>

#include <smlease/common/error.hpp>

namespace smlease::detail {
namespace {

[[gnu::tls_model("initial-exec")]] thread_local ThreadRole* current_role = nullptr;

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

Pause::Pause() : role_(current_role) {
  require_may_wait();
  if (role_ != nullptr) role_->before_waiting();
}

Pause::~Pause() {
  if (role_ != nullptr) static_cast<void>(role_->after_waiting());
}

void Pause::resume() {
  if (role_ == nullptr) return;
  if (const auto error = std::exchange(role_, nullptr)->after_waiting()) std::rethrow_exception(error);
}

}  // namespace smlease::detail
