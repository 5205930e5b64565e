#pragma once

#include <smlease/contexts/cores/berth.hpp>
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
    const Berth& berth;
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

  /// Answered while its station is active.
  [[nodiscard]] const std::shared_ptr<Inquiry>& inquiry() const { return inquiry_; }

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
  [[nodiscard]] bool claim(const Seat& seat);
  void issue(const Seat& seat, TaskRecord& task, const Admission::Ticket& ticket);
  void run_body(const Seat& seat, TaskRecord& task, Queue& queue, const SmSet& library_sms) const;
  void while_waiting();
  void land(Flight& flight, const Pipeline& pipeline);
  void report(const Flight& flight, const Pipeline& pipeline) const;
  void publish_library_work();
  void set_busy(bool busy);
  void insist_on_grant();
  void give_up_if_stranded();
  [[nodiscard]] std::vector<Whereabouts> locate() const;
  [[nodiscard]] bool is_guest(const Seat& seat) const { return &seat != &seats_.front(); }
  [[nodiscard]] bool has_guests() const;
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
  std::size_t listed_ = 0;  // With so many of its contexts, from the innermost.
  std::atomic<bool> stopping_ = false;
  const std::shared_ptr<Inquiry> inquiry_ = std::make_shared<Inquiry>();

  // The thread's own.
  Berth::Guest lodging_;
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
