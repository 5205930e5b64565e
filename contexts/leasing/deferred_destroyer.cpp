#include <smlease/contexts/leasing/deferred_destroyer.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/threading/start_thread.hpp>

#include <fmt/core.h>

#include <cstdio>
#include <utility>

namespace smlease::detail {
namespace {

thread_local bool in_destroyer = false;

}  // namespace

void DeferredDestroyer::start(BackgroundExecutor& background, std::function<void()> job) {
  jobs_.begin();
  const auto work = [self = shared_from_this(), job = std::make_shared<std::function<void()>>(std::move(job))] {
    in_destroyer = true;
    std::exchange(*job, nullptr)();
    self->jobs_.end();
  };
  auto try_to_start = [work, has_failed = false]() mutable {
    try {
      start_thread("to end what a task has dropped", work).detach();
      return true;
    } catch (const ResourceError& error) {
      if (!std::exchange(has_failed, true)) fmt::print(stderr, "smlease: {}; still trying\n", error.what());
      return false;
    }
  };
  if (!try_to_start()) background.repeat(try_to_start);
}

bool DeferredDestroyer::is_caller() { return in_destroyer; }

}  // namespace smlease::detail
