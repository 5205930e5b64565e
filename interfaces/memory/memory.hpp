#pragma once

#include <smlease/drivers/device.hpp>

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <span>

namespace smlease::detail {

/// Copies in one direction between the host and a device, for any thread.
class Link {
 public:
  explicit Link(Device& device) : device_(device) {}

  [[nodiscard]] Mark send(std::span<const Copy> copies);

  /// Never waits. Copies may need these calls in order to proceed.
  [[nodiscard]] bool arrived(Mark mark);

 private:
  Device& device_;
  std::mutex mutex_;
  std::unique_ptr<Queue> queue_;  // Made on first use.
  std::atomic<Mark> reached_ = 0;
};

/// A device's memory and the ways into and out of it.
class DeviceMemory {
 public:
  explicit DeviceMemory(std::shared_ptr<Device> device);

  /// Throws `ResourceError` when the device is full.
  [[nodiscard]] void* allocate(std::size_t bytes);
  void release(void* base, std::size_t bytes) noexcept { device_->release(base, bytes); }

  [[nodiscard]] Link& inbound() { return inbound_; }
  [[nodiscard]] Link& outbound() { return outbound_; }

 private:
  std::shared_ptr<Device> device_;
  Link inbound_;
  Link outbound_;
};

}  // namespace smlease::detail
