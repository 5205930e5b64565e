#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// Does small jobs that belong to no worker, in order, on a thread of its own. That starts at once, so that posting
/// cannot fail. A job must not throw, and cannot wait for tasks. Destruction finishes all jobs.
class BackgroundExecutor {
 public:
  /// `before_job` is called before each job, to keep the thread on its cores.
  explicit BackgroundExecutor(std::function<void()> before_job);
  BackgroundExecutor(const BackgroundExecutor&) = delete;
  BackgroundExecutor& operator=(const BackgroundExecutor&) = delete;
  ~BackgroundExecutor();

  void post(std::function<void()> job);

  /// For a job that waits for copies: it is called, between the others, until it returns true.
  void repeat(std::function<bool()> job);

 private:
  void serve();

  const std::function<void()> before_job_;
  std::mutex mutex_;
  std::condition_variable posted_;
  std::vector<std::function<bool()>> jobs_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace smlease::detail

#pragma GCC visibility pop
