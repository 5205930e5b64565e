#include <smlease/contexts/leasing/at_exit.hpp>

#include <smlease/common/error.hpp>
#include <smlease/contexts/leasing/engine.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

namespace smlease::detail {
namespace {

/// Waits for the tasks that contexts with SMs have now, unless only a later destructor could let those go on.
void finish_tasks_so_far(Engine& engine) {
  constexpr std::chrono::milliseconds kStillness{100};
  for (const auto& context : engine.contexts()) {
    if (engine.lease(*context).gpus.empty()) continue;
    const std::uint64_t submitted = context->flow->submitted();
    while (!poll_until(Clock::now() + kStillness, [&] { return context->flow->finished() >= submitted; })) {
      // A survey is not of one instant, and may miss work that is changing hands.
      if (!poll_until(Clock::now() + kStillness, [&] { return engine.survey().can_go_on(); })) break;
    }
  }
}

void leave_gpus(Engine& engine) try {
  finish_tasks_so_far(engine);
  for (int gpu = 0; std::cmp_less(gpu, engine.machine().gpus.size()); ++gpu) {
    DeviceMemory& memory = engine.store().memory(engine.memory_of(DeviceKind::cuda, gpu));
    poll_until(kNever, [&] { return memory.evacuate(); });
  }
} catch (const Error& error) {
  fmt::print(stderr, "smlease: contents could not be taken off the GPU at exit: {}\n", error.what());
}

/// The one thing that the runtimes of a process share, as they share its exit.
class ExitList {
 public:
  [[nodiscard]] static ExitList& get() {
    static auto& list = *new ExitList;  // Destructors of statics may still make runtimes.
    return list;
  }

  void add(const std::shared_ptr<Engine>& engine) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(engines_, [](const auto& other) { return other.expired(); });
    engines_.push_back(engine);
  }

  /// A child of `fork` has none of the engines' threads, and a task that exits cannot wait for itself.
  void run() {
    if (getpid() != process_ || ThreadRole::current() != nullptr) return;
    std::unique_lock lock(mutex_);
    const auto engines = engines_;
    lock.unlock();
    for (const auto& engine : engines) {
      if (const auto alive = engine.lock()) leave_gpus(*alive);
    }
  }

 private:
  const pid_t process_ = getpid();
  std::mutex mutex_;
  std::vector<std::weak_ptr<Engine>> engines_;
};

struct ExitTrigger {
  ExitTrigger() = default;
  ExitTrigger(const ExitTrigger&) = delete;
  ExitTrigger& operator=(const ExitTrigger&) = delete;
  ~ExitTrigger() { ExitList::get().run(); }
};

}  // namespace

void leave_gpus_at_exit(const std::shared_ptr<Engine>& engine) {
  if (engine->machine().gpus.empty()) return;
  ExitList::get().add(engine);
  static const ExitTrigger before_the_driver_ends;
  // A runtime made before `main` can be older than the program's kernels, which are then unloaded first. The main
  // thread's own variables go before any static.
  if (gettid() == getpid()) {
    thread_local const ExitTrigger before_kernels_are_unloaded;
  }
}

}  // namespace smlease::detail
