#pragma once

#include <smlease/contexts/cores/helper_affinity.hpp>
#include <smlease/contexts/cores/occupancy.hpp>
#include <smlease/contexts/cores/rotation.hpp>
#include <smlease/contexts/cores/thread_state.hpp>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <thread>
#include <unordered_set>
#include <vector>

namespace smlease::detail {

/// A binding for each of some contexts. A null one says that the core is to leave that context.
using CoreAssignment = std::map<const TaskFlow*, std::shared_ptr<CoreBinding>>;

/// Runs the tasks of one core, one at a time, on a pinned thread. When a task waits for others, a second thread takes
/// over the core, so that no wait can keep a task from running. The first *resumes* its task beside that
/// thread, on this core or another of its context's.
class CoreWorker {
 public:
  /// What the cores of one machine have in common.
  struct Site {
    const Pin& pin;
    TaskArena& arena;
    Occupancy& occupancy;
    std::deque<CoreWorker>& cores;          ///< By their ids.
    const HelperAffinity& helper_affinity;  ///< For threads that no lease has room for.
  };

  CoreWorker(WorkerId id, int cpu, const Site& site);
  CoreWorker(const CoreWorker&) = delete;
  CoreWorker& operator=(const CoreWorker&) = delete;
  ~CoreWorker();

  [[nodiscard]] Worker worker() const { return {.id = id_, .index = cpu_}; }
  [[nodiscard]] const std::shared_ptr<Doorbell>& bell() const { return bell_; }
  [[nodiscard]] const std::shared_ptr<WakeList>& wake_list() const { return rotation_.wake_list(); }

  /// Takes the changes out of `changes`. They take effect after the running task, and the resumed tasks that it then
  /// has no binding for. Returns a version for `follows`. Throws `ResourceError`, and changes nothing, if the core has
  /// no thread yet and none can be started.
  std::uint64_t assign(CoreAssignment& changes);
  [[nodiscard]] bool follows(std::uint64_t version) const { return followed_.load() >= version; }

  [[nodiscard]] std::vector<TaskStatus> locate() const;

  /// For a running task that may be waiting, through a thread of the application's, for tasks that need this core.
  /// Has another thread run those of `flow` until `blocked` has finished, unless one does already. Throws
  /// `ResourceError` if none can be started.
  void relieve(const TaskFlow& flow, const NodeRef& blocked);

 private:
  class WorkerThread;

  /// False unless the core is that context's, or is lent and the context may borrow it.
  [[nodiscard]] bool admit(const TaskFlow& flow, bool in_relief);
  void dismiss(const TaskFlow* flow);
  [[nodiscard]] const CoreBinding* assigned(const TaskFlow* flow) const;
  [[nodiscard]] bool runs_unbound_task() const;
  [[nodiscard]] bool runs_resumed_owner() const;

  void call_thread(std::string_view purpose);
  void start_relief(const TaskFlow& flow, const NodeRef& blocked);
  [[nodiscard]] bool take_over();
  void retire();

  const WorkerId id_;
  const int cpu_;
  const Site site_;
  ThreadDefaults defaults_;  // Constant once there is a thread.
  const std::shared_ptr<Doorbell> bell_ = std::make_shared<Doorbell>();
  std::atomic<std::uint64_t> version_ = 0;
  std::atomic<std::uint64_t> followed_ = 0;
  std::atomic<int> resumed_count_ = 0;
  std::atomic<bool> lent_ = false;  // It has borrowers, and has found nothing to do for its owners.
  Rotation rotation_;               // It passes from thread to thread with the charge of the core, under the mutex.
  alignas(kCacheLine) TaskBatch spare_records_;  // So do these. All contexts draw on them, as a batch takes 64 KiB.

  alignas(kCacheLine) mutable std::mutex mutex_;
  std::condition_variable resumed_ended_;
  std::vector<const TaskFlow*> resumed_;
  std::unordered_set<const TaskFlow*> served_;  // The owners in the rotation.
  std::vector<const Activity*> activities_;
  std::vector<std::pair<const TaskFlow*, NodeRef>> reliefs_;  // One for each thread in `relieve`.
  std::condition_variable vacated_;
  CoreAssignment assignment_;  // All of it, with no null binding.
  CoreAssignment unfollowed_;  // The changes that the rotation lacks.
  bool vacant_ = false;
  bool stopping_ = false;
  int spares_ = 0;
  std::list<std::thread> threads_;
  std::thread retired_;  // The latest to have ended for lack of work. It has joined the one before.
};

}  // namespace smlease::detail
