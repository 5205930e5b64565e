#pragma once

#include <smlease/drivers/hardware.hpp>
#include <smlease/interfaces/data.hpp>
#include <smlease/interfaces/memory/memory.hpp>
#include <smlease/interfaces/order/errands.hpp>
#include <smlease/interfaces/order/node_pool.hpp>
#include <smlease/interfaces/order/waiting.hpp>

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <span>

namespace smlease::detail {

/// The host's turn at some handles, in the order of the tasks around it.
struct Turn : Node {
  void prefetch() const {}

  std::atomic<bool> come = false;
  std::function<void(Turn&)> then;
};

/// What the handles of one runtime share: the memories, and the host's places in the dependency graph.
class Store final : Sink {
 public:
  explicit Store(const Hardware& hardware);

  [[nodiscard]] std::size_t memory_count() const { return memories_.size() + 1; }
  [[nodiscard]] DeviceMemory& memory(MemoryId id) { return memories_[static_cast<std::size_t>(id) - 1]; }
  [[nodiscard]] Errands& errands() { return errands_; }

  /// A number that tells a handle without a name from the others.
  [[nodiscard]] std::uint64_t next_serial() { return ++serial_; }

  /// Takes a place after the accesses so far. When it has come, `then` runs as an errand, if there is one.
  [[nodiscard]] Turn& queue_up(std::span<const Access> accesses, std::function<void(Turn&)> then = {});
  void await(const Turn& turn);

  /// Ends a turn that has come.
  void leave(Turn& turn);

 private:
  void ready(Node& node) override;

  std::deque<DeviceMemory> memories_;
  std::atomic<std::uint64_t> serial_ = 0;
  std::mutex mutex_;
  Linker linker_;
  NodePool<Turn> turns_;
  NodePool<Turn>::Batch spare_turns_;
  Signal turn_came_;
  Errands errands_;  // Last, since its jobs use the rest.
};

}  // namespace smlease::detail
