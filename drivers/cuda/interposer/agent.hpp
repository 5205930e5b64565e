#pragma once

#include <smlease/common/threading/doorbell.hpp>
#include <smlease/drivers/cuda/interposer/activity.hpp>
#include <smlease/drivers/cuda/interposer/idle_detector.hpp>
#include <smlease/partition/cuda/driver_api.hpp>
#include <smlease/partition/domain/gpu_member.hpp>

#include <atomic>
#include <optional>
#include <thread>

namespace smlease::interposer {

/// The thread that speaks for one CUDA context in the domain. It says when the context's work has drained, renews its
/// deadlines, and reports its counters. It takes no lock that a launch holds, so a launch that is stuck cannot stop it.
class Agent {
 public:
  Agent(CUcontext context, detail::GpuMember& member, Activity& activity, std::chrono::nanoseconds linger);
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  ~Agent();

  /// Within an `Activity::Call`, before its work is queued. Closes the borrowers' gates if they are open.
  void note_work() {
    if (!busy_) become_busy();
  }

  /// After that work has been queued, so that waking a thread does not delay it.
  void wake() {
    if (needs_waking_.load(std::memory_order_relaxed) && needs_waking_.exchange(false)) bell_.ring();
  }

  /// Whether the member's terms may have changed without a new generation, as when another tenant has ended.
  [[nodiscard]] bool take_news() { return has_news_.load(std::memory_order_relaxed) && has_news_.exchange(false); }

  /// For the end of the process: reports the counters, and makes no more calls to a driver that is about to shut down.
  void stop_using_cuda();

 private:
  using Clock = detail::Clock;

  /// Tells when all that a context had queued at some moment has ended.
  class Fence {
   public:
    explicit Fence(Agent& agent) : agent_(agent), event_(make_event()) {}
    void reset() { recorded_ = false; }
    [[nodiscard]] bool has_passed();

   private:
    Agent& agent_;
    GpuEvent event_;
    bool recorded_ = false;
  };

  void become_busy();
  void tell_member();
  void run();
  void watch_work(Clock::time_point now);
  void renew(Clock::duration elapsed);
  void follow_ledger();
  void report_counters();

  CUcontext context_;
  detail::GpuMember& member_;
  Activity& activity_;

  // A launch counts itself and then reads `busy_`. The agent clears that and then reads the count. So one of them sees
  // the other, and sets it again.
  std::atomic<bool> busy_ = false;
  std::atomic<bool> stalled_ = false;
  std::atomic<bool> needs_waking_ = false;
  std::atomic<bool> has_news_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> cuda_is_gone_ = false;
  std::atomic<std::uint64_t> reported_launches_ = 0;
  detail::Doorbell bell_;

  // The thread's own.
  IdleDetector idle_;
  Fence work_{*this};
  bool watching_ = false;
  std::uint64_t work_seen_ = 0;
  detail::GpuMember::View view_;
  Fence old_work_{*this};
  bool is_vacating_ = false;
  std::thread thread_;
};

}  // namespace smlease::interposer
