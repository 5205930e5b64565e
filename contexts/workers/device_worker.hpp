#pragma once

#include <smlease/contexts/leasing/arbiter.hpp>
#include <smlease/contexts/models/timings.hpp>
#include <smlease/contexts/workers/admission.hpp>
#include <smlease/contexts/workers/pipeline.hpp>
#include <smlease/contexts/workers/seat.hpp>
#include <smlease/contexts/workers/stream_blocks.hpp>

#include <atomic>
#include <chrono>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace smlease::detail {

/// Feeds one context's share of one device from a thread of its own: takes ready tasks, has their data copied in,
/// runs their bodies, and finishes them when the device has. It polls while there is work, and sleeps otherwise.
class DeviceWorker {
 public:
  struct Setup {
    Worker worker;
    Device& device;
    Arbiter& arbiter;
    Timings& timings;
    const Store& store;
    HolderId holder;
    Units scope;
    SmSet first_sms;  ///< Green contexts are made for these.
    bool must_start;  ///< If the device gives no lease, its tasks fail with that error instead of the constructor.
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

  /// The tasks that it has queued, and has no SMs to finish on.
  [[nodiscard]] std::vector<NodeRef> parked() const;

  [[nodiscard]] const Station& station() const { return station_; }
  [[nodiscard]] const std::shared_ptr<StreamBlocks>& stream_blocks() const { return blocks_; }

 private:
  /// A task that has been taken but not queued yet.
  struct Staged {
    Seat* seat;
    TaskRecord* task;
    Progress progress = Progress::copying;

    [[nodiscard]] bool has_data() const { return progress == Progress::ready; }
    [[nodiscard]] bool lacks_room() const { return progress == Progress::no_room; }
  };

  void serve();
  [[nodiscard]] bool step();
  void rest(Clock::duration idle_for);
  [[nodiscard]] bool refresh();
  [[nodiscard]] bool retire(const Pipeline* except = nullptr);
  [[nodiscard]] bool issue_staged();
  [[nodiscard]] bool take();
  [[nodiscard]] bool follow(Pipeline& pipeline);
  [[nodiscard]] bool claim();
  void issue(const Seat& seat, TaskRecord& task, const Admission::Ticket& ticket);
  void run_body(const Seat& seat, TaskRecord& task, Queue& queue, const SmSet& library_sms) const;
  void while_waiting();
  void land(Flight& flight, const Pipeline& pipeline);
  void report(const Flight& flight, const Pipeline& pipeline) const;
  void publish_library_work();
  void set_busy(bool busy);
  void insist_on_grant();
  void give_up_if_stranded();
  void publish_parked();
  [[nodiscard]] bool in_flight() const;
  [[nodiscard]] bool wants_sms() const;
  [[nodiscard]] bool closing() const;

  const Worker worker_;
  Arbiter& arbiter_;
  const bool trades_;  // It lends or borrows.
  const std::chrono::nanoseconds linger_;
  const std::shared_ptr<Doorbell> bell_ = std::make_shared<Doorbell>();
  const std::unique_ptr<SmLease> lease_;
  Station station_;
  const std::shared_ptr<StreamBlocks> blocks_;
  bool listed_ = false;
  std::atomic<bool> stopping_ = false;
  mutable std::mutex mutex_;
  std::vector<NodeRef> parked_;  // As of when it last had no SMs.

  // The thread's own.
  std::vector<Seat> seats_;
  std::size_t next_seat_ = 0;
  std::deque<Pipeline> pipelines_;
  Admission admission_;
  std::vector<Staged> staged_;
  const Admission::Ticket* issuing_ = nullptr;
  unsigned brief_landings_ = 0;
  bool holding_ = false;
  bool busy_ = false;
  TaskBatch spent_;
  std::thread thread_;
};

}  // namespace smlease::detail
