#include <smlease/contexts/leasing/at_exit.hpp>

#include <smlease/common/error.hpp>
#include <smlease/contexts/leasing/engine.hpp>

#include <cxxabi.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace smlease::detail {
namespace {

/// As in `Stalls::wait`, but false once the work stands still: only a later destructor could let it go on.
bool await_while_moving(Engine& engine, const std::function<bool(Clock::time_point)>& wait_until) {
  constexpr std::chrono::milliseconds kStillness{100};  // A wait graph may miss work that is changing hands.
  const auto can_go_on = [&] {
    return engine.wait_graph().can_go_on() || (!engine.destroyer()->jobs().drained() && engine.is_drained());
  };
  while (!wait_until(Clock::now() + kStillness)) {
    if (!poll_until(Clock::now() + kStillness, can_go_on)) return wait_until({});
  }
  return true;
}

void leave_gpus(Engine& engine) try {
  for (const auto& context : engine.contexts()) {
    if (engine.lease(*context).gpus.empty()) continue;
    const auto has_caught_up = [&flow = *context->flow, due = context->flow->submitted()] {
      return flow.finished() >= due;
    };
    await_while_moving(engine, [&](auto time) { return poll_until(time, has_caught_up); });
  }
  for (int gpu = 0; std::cmp_less(gpu, engine.machine().gpus.size()); ++gpu) {
    DeviceMemory& memory = engine.store().memory(engine.memory_of(DeviceKind::cuda, gpu));
    poll_until(kNever, [&] { return memory.evacuate(); });
  }
} catch (const Error& error) {
  fmt::print(stderr, "smlease: contents could not be taken off the GPU at exit: {}\n", error.what());
}

void drain_or_name_the_rest(Engine& engine) {
  for (const auto& context : engine.contexts()) engine.prepare_to_end(*context);
  if (await_while_moving(engine, [&](auto time) { return engine.drain(time); })) return;
  const Backlog backlog = engine.backlog(nullptr, Backlog::kUsualLength);
  if (backlog.unfinished == 0) return;
  fmt::print(stderr, "smlease: the program is ending with tasks that cannot run. {}\n", backlog.to_string());
}

/// One exit handler, which keeps nothing of the engine alive.
class ExitDuty {
 public:
  using Action = void (*)(Engine&);

  static void add(Engine& engine, Action action) {
    on_exit([](int /*status*/, void* duty) { discharge(duty); }, new ExitDuty(engine, action));
  }

  /// For the end of the calling thread. Unlike a `thread_local` object, this may be done any number of times.
  static void add_to_thread(Engine& engine, Action action) {
    void* const in_this_library = reinterpret_cast<void*>(&discharge);
    abi::__cxa_thread_atexit(discharge, new ExitDuty(engine, action), in_this_library);
  }

 private:
  ExitDuty(Engine& engine, Action action)
      : engine_(engine.weak_from_this()), destroyer_(engine.destroyer()), action_(action) {}

  static void discharge(void* argument) {
    const std::unique_ptr<ExitDuty> duty(static_cast<ExitDuty*>(argument));
    // A task, callback or hook that calls `exit` would wait for itself.
    if (duty->origin_.is_inherited() || ThreadRole::current() != nullptr || DeferredDestroyer::is_caller()) return;
    if (const auto engine = duty->engine_.lock()) duty->action_(*engine);
    if (duty->engine_.expired()) poll_until(kNever, [&] { return duty->destroyer_->has_ended(); });
  }

  Origin origin_;
  std::weak_ptr<Engine> engine_;
  std::shared_ptr<DeferredDestroyer> destroyer_;
  Action action_;
};

}  // namespace

void leave_gpus_at_exit(Engine& engine) {
  if (engine.machine().gpus.empty()) return;
  ExitDuty::add(engine, leave_gpus);
  // A runtime made before `main` can be older than the program's kernels, which are then unloaded first. The main
  // thread's own handlers come before all others.
  if (gettid() == getpid()) ExitDuty::add_to_thread(engine, leave_gpus);
}

void drain_at_exit(Engine& engine) { ExitDuty::add(engine, drain_or_name_the_rest); }

}  // namespace smlease::detail
