#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace smlease::detail {

/// Does small jobs that belong to no worker, in order, on a thread that starts with the first. A job must not throw,
/// and cannot wait for tasks. Destruction finishes all jobs.
class Errands {
 public:
  /// `settle` is called before each job, to keep the thread on its cores.
  explicit Errands(std::function<void()> settle) : settle_(std::move(settle)) {}
  Errands(const Errands&) = delete;
  Errands& operator=(const Errands&) = delete;
  ~Errands();

  void post(std::function<void()> job);

  /// For a job that waits for copies: it is called, between the others, until it returns true.
  void repeat(std::function<bool()> job);

 private:
  void serve();

  const std::function<void()> settle_;
  std::mutex mutex_;
  std::condition_variable posted_;
  std::vector<std::function<bool()>> jobs_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace smlease::detail
