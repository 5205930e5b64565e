#pragma once

#include <smlease/contexts/tasks/task_arena.hpp>
#include <smlease/interfaces/store/linker.hpp>

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

namespace smlease::detail {

/// What the submitting threads of one shard use to make a context's tasks. Nothing here is shared with workers.
struct alignas(kCacheLine) Intake {
  /// Makes sure that `codelet` outlives `task`. Counting references for every task would have the submitter and the
  /// workers fight over one cache line, so codelets that own nothing are simply kept, up to a limit.
  void retain(const std::shared_ptr<const CodeletState>& codelet, TaskRecord& task) {
    constexpr std::size_t kMostKept = 64;
    for (const auto& kept : codelets) {
      if (kept == codelet) return;
    }
    if (codelet->inert && codelets.size() < kMostKept) {
      codelets.push_back(codelet);
    } else {
      task.need_extras().codelet = codelet;
    }
  }

  /// Makes sure that the receipts have room. Those that no `Task` holds any more are used again.
  void reserve_receipt(TaskArena& of) {
    if (issued < Receipts::kSize) [[likely]]
      return;
    if (arena.use_count() != 1) {
      const std::shared_ptr<Receipts> fresh = of.make_receipts();
      receipts = fresh.get();
      arena = {fresh, &of};
    }
    issued = 0;
  }
  void issue_receipt(const NodeRef& task) {
    receipts->keys[issued++].store(Receipts::key(task.node, task.generation), std::memory_order_relaxed);
  }

  SpinLock lock;
  std::atomic<std::uint64_t> submitted = 0;
  std::shared_ptr<TaskArena> arena;  ///< With the reference count of `receipts`.
  Receipts* receipts = nullptr;
  std::size_t issued = Receipts::kSize;
  TaskBatch records;
  bool wide = false;  ///< The last task used all of its record, so the next few probably will.
  NodeRef last;
  Linker linker;
  std::vector<std::shared_ptr<const CodeletState>> codelets;
};

}  // namespace smlease::detail
