#include <smlease/contexts/leasing/aftermath.hpp>

#include <smlease/contexts/leasing/engine.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <utility>

namespace smlease::detail {

void Aftermath::start(std::function<void()> job) {
  ++jobs_;
  std::thread([self = shared_from_this(), job = std::move(job)]() mutable {
    std::exchange(job, nullptr)();
    --self->jobs_;
  }).detach();
}

// Handlers run in reverse order, so one from the end of `main` comes before every static destructor and before CUDA
// shuts down. One that a static destructor adds comes next.
void Aftermath::await_at_exit(std::weak_ptr<Engine> engine) {
  struct Due {
    std::shared_ptr<Aftermath> aftermath;
    std::weak_ptr<Engine> engine;
    pid_t process = getpid();
  };
  const auto handler = [](int /*status*/, void* argument) {
    const std::unique_ptr<Due> due(static_cast<Due*>(argument));
    // A child of a fork has none of the threads, and a task that calls `exit` would wait for itself.
    if (due->process == getpid() && ThreadRole::current() == nullptr) due->aftermath->await(due->engine);
  };
  auto due = std::make_unique<Due>(Due{shared_from_this(), std::move(engine)});
  if (on_exit(handler, due.get()) == 0) std::ignore = due.release();
}

void Aftermath::await(const std::weak_ptr<Engine>& engine) const {
  using namespace std::chrono_literals;
  constexpr auto kStillness = 100ms;  // A survey is not of one instant, and may miss work that is changing hands.
  const auto start = Clock::now();
  for (auto last_moved = start; !ended_;
       std::this_thread::sleep_for(std::min<Clock::duration>((Clock::now() - start) / 4, 20ms))) {
    const auto alive = engine.lock();
    if (!alive) continue;
    const bool had_jobs = jobs_ > 0;
    const Survey survey = alive->survey();
    const Backlog backlog = survey.list(survey.all(), Backlog::kUsualLength);
    if (survey.can_go_on() || (had_jobs && backlog.unfinished == 0)) {
      last_moved = Clock::now();
    } else if (backlog.unfinished == 0 && jobs_ == 0 && alive->is_drained()) {
      return;
    } else if (Clock::now() - last_moved > kStillness) {
      return fmt::print(stderr, "smlease: the program is ending with tasks that cannot run. {}\n", backlog.to_string());
    }
  }
}

}  // namespace smlease::detail
