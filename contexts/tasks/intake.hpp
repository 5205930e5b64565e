#pragma once

#include <smlease/contexts/scheduling/stealing.hpp>
#include <smlease/contexts/tasks/task_arena.hpp>
#include <smlease/interfaces/order/access_order.hpp>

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

  SpinLock lock;
  std::atomic<std::uint64_t> submitted = 0;
  std::shared_ptr<TaskArena> arena;  ///< With a reference count of this shard's own.
  TaskBatch records;
  bool wide = false;  ///< The last task used all of its record, so the next few probably will.
  NodeRef last;
  Linker linker;
  std::vector<std::shared_ptr<const CodeletState>> codelets;
};

}  // namespace smlease::detail
