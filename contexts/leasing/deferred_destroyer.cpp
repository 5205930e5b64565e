#include <smlease/contexts/leasing/deferred_destroyer.hpp>

#include <thread>
#include <utility>

namespace smlease::detail {
namespace {

thread_local bool in_destroyer = false;

}  // namespace

void DeferredDestroyer::start(std::function<void()> job) {
  jobs_.begin();
  std::thread([self = shared_from_this(), job = std::move(job)]() mutable {
    in_destroyer = true;
    std::exchange(job, nullptr)();
    self->jobs_.end();
  }).detach();
}

bool DeferredDestroyer::is_caller() { return in_destroyer; }

}  // namespace smlease::detail
