#pragma once

#include <smlease/common/threading/background_executor.hpp>
#include <smlease/interfaces/order/pending_work.hpp>

#include <atomic>
#include <functional>
#include <memory>

namespace smlease::detail {

/// The ends of contexts, supervisors and the engine itself, where the last copy went on a thread that cannot wait for
/// them. It outlives its engine. Thread-safe.
class DeferredDestroyer : public std::enable_shared_from_this<DeferredDestroyer> {
 public:
  /// Does `job` on a thread of its own. If none can be started, `background` keeps trying.
  void start(BackgroundExecutor& background, std::function<void()> job);
  [[nodiscard]] PendingWork& jobs() { return jobs_; }

  /// Whether the caller is inside a job, as a context's `on_close` may be, and so cannot wait for the jobs.
  [[nodiscard]] static bool is_caller();

  /// The engine's destructor has returned.
  void note_end() { ended_ = true; }
  [[nodiscard]] bool has_ended() const { return ended_; }

 private:
  PendingWork jobs_;
  std::atomic<bool> ended_ = false;
};

}  // namespace smlease::detail
