#pragma once

#include <smlease/drivers/device.hpp>

#include <cstddef>
#include <vector>

namespace smlease {

/// The scratch memory of one queue. Its blocks pass from task to task, which is safe because the queue runs them in
/// order, and go back to the device only with the queue.
class Scratch {
 public:
  explicit Scratch(Device& device) : device_(&device) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  /// The queue's work must have ended.
  ~Scratch();

  /// A block that the current task has not been given yet. Throws `ResourceError` when the device is full.
  [[nodiscard]] Address take(std::size_t bytes);

  void begin_task() { taken_ = 0; }

 private:
  struct Block {
    void* base;
    std::size_t bytes;
  };

  Block allocate(std::size_t bytes);

  Device* device_;
  std::vector<Block> blocks_;  // The first `taken_` are the current task's.
  std::size_t taken_ = 0;
};

}  // namespace smlease
