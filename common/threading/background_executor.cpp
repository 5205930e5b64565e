#include <smlease/common/threading/background_executor.hpp>

#include <smlease/common/threading/start_thread.hpp>
#include <smlease/common/threading/waiting.hpp>

#include <algorithm>
#include <csignal>
#include <iterator>
#include <utility>

namespace smlease::detail {

namespace {

// The program may yet block these on all threads that it knows of, in order to wait for them.
void block_signals_to_the_process() {
  sigset_t signals{};
  sigfillset(&signals);
  for (const int fault : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGTRAP}) sigdelset(&signals, fault);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

BackgroundExecutor::BackgroundExecutor(std::function<void()> before_job) : before_job_(std::move(before_job)) {
  thread_ = start_thread("for the runtime's background jobs", [this] {
    block_signals_to_the_process();
    without_waiting([this] { serve(); });
  });
}

BackgroundExecutor::~BackgroundExecutor() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  posted_.notify_one();
  thread_.join();
}

void BackgroundExecutor::post(std::function<void()> job) {
  repeat([job = std::move(job)] { return job(), true; });
}

void BackgroundExecutor::repeat(std::function<bool()> job) {
  const std::scoped_lock lock(mutex_);
  jobs_.push_back(std::move(job));
  posted_.notify_one();
}

void BackgroundExecutor::serve() {
  std::vector<std::function<bool()>> begun;
  const auto has_news = [this] {
    const std::scoped_lock lock(mutex_);
    return !jobs_.empty();
  };
  const auto finish_some = [this, &begun] {
    for (auto& job : begun) {
      before_job_();
      if (job()) job = nullptr;
    }
    return std::erase(begun, nullptr) > 0;
  };
  while (true) {
    {
      std::unique_lock lock(mutex_);
      if (begun.empty()) posted_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
      if (begun.empty() && jobs_.empty()) return;
      std::ranges::move(std::exchange(jobs_, {}), std::back_inserter(begun));
    }
    poll_until(kNever, [&] { return finish_some() || has_news(); });
  }
}

}  // namespace smlease::detail
