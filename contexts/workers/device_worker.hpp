#pragma once

#include <smlease/contexts/cores/helper_affinity.hpp>
#include <smlease/contexts/models/timings.hpp>
#include <smlease/contexts/workers/feeder.hpp>
#include <smlease/contexts/workers/launcher.hpp>
#include <smlease/contexts/workers/stream_blocks.hpp>

#include <atomic>
#include <chrono>
#include <memory>
#include <thread>
#include <vector>

namespace smlease::detail {

/// The thread that works one context's share of one device. Tasks go from its `Feeder` to its `Launcher`, and from
/// there to a `Pipeline`. It polls while there is work, and sleeps otherwise.
class DeviceWorker {
 public:
  struct Setup {
    Worker worker;
    Device& device;
    LocalArbiter& arbiter;
    Timings& timings;
    const HelperAffinity& helper_affinity;
    HolderId holder;
    Units scope;
    SmSet first_sms;  ///< Green contexts are made for these.
    const ContextOptions& options;
    std::vector<std::shared_ptr<TaskFlow>> flows;  ///< The context's, then those of the contexts around it.
  };

  explicit DeviceWorker(const Setup& setup);
  DeviceWorker(const DeviceWorker&) = delete;
  DeviceWorker& operator=(const DeviceWorker&) = delete;

  /// Hands back the tasks that it has not started, and waits for the others.
  ~DeviceWorker();

  /// Puts the worker on its contexts' lists, or takes it off. Calls must not overlap.
  void enlist(bool listed, const Units& kept);

  /// Answered while it has work.
  [[nodiscard]] const std::shared_ptr<StatusRequest>& status_request() const { return status_request_; }

  /// Null unless the device computes on the host's cores.
  [[nodiscard]] CoreLease* core_lease() const { return core_lease_.get(); }

  [[nodiscard]] bool has_work() const { return activity_.has_work(); }
  [[nodiscard]] const LeaseClient& client() const { return *client_; }
  [[nodiscard]] const std::shared_ptr<StreamBlocks>& stream_blocks() const { return blocks_; }

 private:
  void serve();
  void attend();
  [[nodiscard]] bool step();
  void rest(Clock::duration idle_for);

  const Worker worker_;
  const std::vector<std::shared_ptr<TaskFlow>> flows_;
  const std::chrono::nanoseconds linger_;
  const std::shared_ptr<Doorbell> bell_ = std::make_shared<Doorbell>();
  const std::unique_ptr<SmLease> lease_;
  const std::unique_ptr<CoreLease> core_lease_;
  const LeaseClient::Attached client_;
  const std::shared_ptr<StreamBlocks> blocks_;
  std::size_t listed_ = 0;  // With so many of its contexts, from the innermost.
  std::atomic<bool> stopping_ = false;
  const std::shared_ptr<StatusRequest> status_request_ = std::make_shared<StatusRequest>();

  // The thread's own.
  HelperAffinity::Follower affinity_;
  WorkerActivity activity_;
  Launcher launcher_;
  Feeder feeder_;
  std::thread thread_;
};

}  // namespace smlease::detail
