#pragma once

#include <cstddef>
#include <deque>
#include <mutex>
#include <utility>
#include <vector>

namespace smlease::detail {

/// Keeps nodes for as long as references to them may exist. Threads take and return them in batches.
template <class T>
class NodePool {
 public:
  using Batch = std::vector<T*>;
  static constexpr std::size_t kBatch = 128;

  /// The next node, from a batch that the calling thread has to itself.
  [[nodiscard]] T& take(Batch& batch) {
    if (batch.empty()) refill(batch);
    T& node = *batch.back();
    batch.pop_back();
    // Another core wrote these last. Asking early hides the time that their lines take to come over.
    if (batch.size() >= kAhead) batch[batch.size() - kAhead]->prefetch();
    return node;
  }

  void give(Batch& batch, T& node) {
    batch.push_back(&node);
    if (batch.size() >= kBatch) flush(batch);
  }

  void flush(Batch& batch) {
    if (batch.empty()) return;
    const std::scoped_lock lock(mutex_);
    free_.insert(free_.end(), batch.begin(), batch.end());
    batch.clear();
  }

 private:
  static constexpr std::size_t kAhead = 6;

  // Oldest first, so that nodes which were used in a row are handed out in a row.
  void refill(Batch& batch) {
    const std::scoped_lock lock(mutex_);
    if (free_.size() < kBatch) {
      for (T& node : slabs_.emplace_back(4 * kBatch)) free_.push_back(&node);
    }
    batch.assign(free_.rend() - kBatch, free_.rend());
    free_.erase(free_.begin(), free_.begin() + kBatch);
    for (std::size_t i = 1; i <= kAhead; ++i) batch[kBatch - i]->prefetch();
  }

  std::mutex mutex_;
  std::deque<std::vector<T>> slabs_;
  std::deque<T*> free_;
};

}  // namespace smlease::detail
