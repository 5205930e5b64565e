#pragma once

#include <smlease/common/threading/spin.hpp>

#include <cstddef>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

namespace smlease::detail {

/// Keeps nodes for as long as references to them may exist. Threads take and return them in batches, and the newest
/// batch goes out first, so that a burst of tasks does not leave later ones cycling through all its memory.
template <class T>
class NodePool {
 public:
  using Batch = std::vector<T*>;
  static constexpr std::size_t kBatch = 256;

  /// The next node, from a batch that the calling thread has to itself. Another core wrote the nodes last, so
  /// `prefetch` is called with each well before its turn.
  template <class Prefetch>
  [[nodiscard]] T& take(Batch& batch, Prefetch prefetch) {
    if (batch.empty()) [[unlikely]] {
      batch = next_batch();
      for (std::size_t i = 0; i < batch.size(); i += kCacheLine / sizeof(T*)) __builtin_prefetch(&batch[i]);
      for (std::size_t i = 1; i <= kAhead && i <= batch.size(); ++i) prefetch(*batch[batch.size() - i]);
    }
    T& node = *batch.back();
    batch.pop_back();
    if (batch.size() >= kAhead) prefetch(*batch[batch.size() - kAhead]);
    return node;
  }
  [[nodiscard]] T& take(Batch& batch) {
    return take(batch, [](const T& /*node*/) {});
  }

  void give(Batch& batch, T& node) {
    if (batch.size() >= kBatch) flush(batch);
    if (batch.empty()) batch.reserve(kBatch);
    batch.push_back(&node);
  }

  void flush(Batch& batch) {
    if (batch.empty()) return;
    const std::scoped_lock lock(lock_);
    free_.push_back(std::exchange(batch, {}));
  }

  /// All nodes, in use or not.
  [[nodiscard]] std::vector<std::span<T>> slabs() {
    const std::scoped_lock lock(lock_);
    return {slabs_.begin(), slabs_.end()};
  }

 private:
  static constexpr std::size_t kAhead = 8;

  [[nodiscard]] Batch next_batch() {
    std::unique_lock lock(lock_);
    Batch batch;
    if (!free_.empty()) {
      batch = std::move(free_.back());
      free_.pop_back();
      return batch;
    }
    lock.unlock();
    std::vector<T> slab(kBatch);
    batch.reserve(kBatch);
    for (auto node = slab.rbegin(); node != slab.rend(); ++node) batch.push_back(&*node);
    lock.lock();
    slabs_.push_back(std::move(slab));
    return batch;
  }

  alignas(kCacheLine) SpinLock lock_;
  std::vector<Batch> free_;
  std::vector<std::vector<T>> slabs_;
};

}  // namespace smlease::detail
