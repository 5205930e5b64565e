#pragma once

#include <smlease/common/threading/shard.hpp>
#include <smlease/contexts/tasks/task_arena.hpp>
#include <smlease/interfaces/store/linker.hpp>

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

namespace smlease::detail {

class TaskFlow;

/// The part of a task's way that the submitting thread goes: checking it, making its record, and linking it.
/// Thread-safe.
class Submitter {
 public:
  Submitter(TaskFlow& flow, std::optional<std::size_t> window, std::size_t cores);
  Submitter(const Submitter&) = delete;
  Submitter& operator=(const Submitter&) = delete;
  ~Submitter();

  [[nodiscard]] Task submit(const Submission& submission);
  [[nodiscard]] std::uint64_t submitted() const;

  // The steps of `submit`, for recordings.
  void validate_slow(const Submission& submission) const;
  void throttle() const;
  /// A task that counts as submitted. It has no place in the order of accesses, and the caller must have it `follow`.
  [[nodiscard]] TaskRecord& make_unlinked(const Submission& submission);

  /// True at once without a window.
  [[nodiscard]] bool await_room(Clock::time_point deadline) const;

  /// Refuses all later tasks if `condition` holds while none is being submitted. True for the one call that does so.
  [[nodiscard]] bool close_if(const std::function<bool()>& condition);
  [[nodiscard]] bool is_closed() const { return closed_; }

 private:
  /// What some of the submitting threads use. Nothing here is shared with workers.
  struct alignas(kCacheLine) Shard {
    void retain(const std::shared_ptr<const CodeletState>& codelet, TaskRecord& task);
    void reserve_ref(TaskArena& of);
    void release_refs() const;

    SpinLock lock;
    // Raised before the task is linked, and linking releases. So whoever sees a task as finished sees it counted here.
    std::atomic<std::uint64_t> submitted = 0;
    TaskRefBlock* refs = nullptr;  // Its count has one for the shard, and one for each task that is yet to use it.
    std::size_t refs_used = TaskRefBlock::kSize;
    TaskBatch records;  // Only a shared one has its own.
    bool wide = false;  // The last task used all of its record, so the next few probably will.
    NodeRef last;
    Linker linker;
    std::vector<std::shared_ptr<const CodeletState>> codelets;
  };

  [[nodiscard]] Shard& core_shard(std::size_t core);
  [[nodiscard]] TaskRecord& make_record(Shard& shard, TaskBatch& records, const Submission& submission);
  void admit(Shard& shard);
  void fill_unlocked(Shard& shard, TaskRecord& task, const Submission& submission);
  [[nodiscard]] bool should_defer_edges(const TaskRecord& task, std::span<const NodeRef> predecessors,
                                        std::size_t index);
  static void fill(TaskRecord& task, const Submission& submission);
  static void apply(const TaskOptions& options, TaskRecord& task);
  void validate(const Submission& submission) const;

  TaskFlow& flow_;
  const std::optional<std::size_t> window_;
  std::atomic<bool> closed_ = false;  // Changed with every shared shard locked.
  // By core, for what this context's tasks submit on the thread in charge of it, which makes the shard when it first
  // needs it. These need no lock, since a context cannot close while one of its tasks runs.
  std::vector<std::atomic<Shard*>> core_shards_;
  std::array<Shard, kShards> shards_;  // Shared, and locked.
};

}  // namespace smlease::detail
