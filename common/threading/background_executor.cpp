#include <smlease/common/threading/background_executor.hpp>

#include <smlease/common/threading/waiting.hpp>

#include <algorithm>
#include <iterator>
#include <utility>

namespace smlease::detail {

BackgroundExecutor::~BackgroundExecutor() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  posted_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void BackgroundExecutor::post(std::function<void()> job) {
  repeat([job = std::move(job)] { return job(), true; });
}

void BackgroundExecutor::repeat(std::function<bool()> job) {
  const std::scoped_lock lock(mutex_);
  jobs_.push_back(std::move(job));
  if (!thread_.joinable()) thread_ = std::thread([this] { without_waiting([this] { serve(); }); });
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
