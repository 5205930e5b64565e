#pragma once

#include <smlease/contexts/flow/worker_binding.hpp>
#include <smlease/contexts/leasing/arbiter.hpp>
#include <smlease/contexts/models/timings.hpp>
#include <smlease/contexts/workers/admission.hpp>
#include <smlease/contexts/workers/pipeline.hpp>

#include <algorithm>
#include <deque>
#include <functional>

namespace smlease::detail {

/// Runs the bodies of tasks that have their data, keeps their work within the station's grant, and finishes them when
/// the device has. For a device worker's thread.
class Launcher {
 public:
  struct Setup {
    Worker worker;
    Device& device;
    Arbiter& arbiter;
    Station& station;
    const Timings& timings;
    TaskFlow& flow;  ///< The context's own. Tasks of the contexts around it are *guests*.
    bool nested;
    bool urgent;
    std::function<void()> attend;  ///< Called over and over while a body waits for a marked kernel.
  };

  explicit Launcher(Setup setup);
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;

  /// Takes up a new grant, and says whether there was one.
  [[nodiscard]] bool refresh() {
    if (is_current()) return false;
    admission_.update(arbiter_.grant(station_));
    return true;
  }
  [[nodiscard]] bool is_current() const { return station_.version == admission_.grant().version; }

  /// Announces that library work may start under the present grant, and says whether that is still in force.
  [[nodiscard]] bool claim(const WorkerBinding& binding);

  /// After a successful `claim`.
  void issue(const WorkerBinding& binding, TaskRecord& task, const Admission::Ticket& ticket);

  /// Ends a task that has not been issued, with the exception that is being handled.
  void reject(TaskRecord& task);

  /// For when no more work is at hand.
  void seal();

  /// Finishes the tasks whose work has ended, and lets the arbiter know. Says whether there were any.
  [[nodiscard]] bool poll();

  /// Cancels the marked kernels that are parked for good.
  void give_up_if_stranded();

  /// Returns the records of finished tasks to their pool.
  void flush() { flow_.arena().records().flush(spent_); }

  /// Ends the queues, on the thread that has used them.
  void close();

  [[nodiscard]] const Admission& admission() const { return admission_; }
  [[nodiscard]] std::deque<Pipeline>& pipelines() { return pipelines_; }
  [[nodiscard]] const std::deque<Pipeline>& pipelines() const { return pipelines_; }
  [[nodiscard]] bool in_flight() const { return !std::ranges::all_of(pipelines_, &Pipeline::empty); }
  [[nodiscard]] bool is_in_a_body() const { return issuing_ != nullptr; }
  [[nodiscard]] bool is_guest(const WorkerBinding& binding) const { return binding.flow.get() != &flow_; }

 private:
  void run_body(const WorkerBinding& binding, TaskRecord& task, Queue& queue, const SmSet& library_sms) const;
  void while_waiting();
  [[nodiscard]] bool retire(const Pipeline* except = nullptr);
  void land(Flight& flight, const Pipeline& pipeline);
  void report(const Flight& flight, const Pipeline& pipeline) const;
  void publish_library_work();
  void insist_on_grant();
  [[nodiscard]] bool has_guests() const;

  const Worker worker_;
  Arbiter& arbiter_;
  Station& station_;
  TaskFlow& flow_;
  const bool nested_;
  const std::function<void()> attend_;
  std::deque<Pipeline> pipelines_;
  Admission admission_;
  const Admission::Ticket* issuing_ = nullptr;
  unsigned brief_landings_ = 0;
  bool holding_ = false;
  TaskBatch spent_;
};

}  // namespace smlease::detail
