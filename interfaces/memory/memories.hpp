#pragma once

#include <smlease/drivers/hardware.hpp>
#include <smlease/interfaces/counters.hpp>
#include <smlease/interfaces/memory/device_memory.hpp>
#include <smlease/interfaces/memory/pins.hpp>
#include <smlease/interfaces/memory/registered_ranges.hpp>

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace smlease::detail {

/// The memories of one runtime, and the traffic between them. Thread-safe.
class Memories {
 public:
  explicit Memories(const Hardware& hardware);

  /// It grows once if the OpenCL devices are loaded late.
  [[nodiscard]] std::size_t memory_count() const { return count_.load(std::memory_order_acquire); }

  /// The length for a handle's tables by memory. From the first call on, `memory_count` cannot outgrow it.
  [[nodiscard]] std::size_t memory_capacity();

  /// Returns the devices that there was room for.
  [[nodiscard]] std::vector<std::shared_ptr<Device>> add_opencl_memories(std::vector<std::shared_ptr<Device>> devices);

  /// `load` adds the OpenCL devices unless they are there. It is set before any other call.
  void set_opencl_loader(std::function<void()> load) { load_opencl_ = std::move(load); }
  void load_opencl() const { load_opencl_(); }

  [[nodiscard]] DeviceMemory& memory(MemoryId id) { return *memories_[static_cast<std::size_t>(id) - 1]; }
  [[nodiscard]] DeviceKind kind(MemoryId id);
  [[nodiscard]] RegisteredRanges& registered_ranges() { return registered_ranges_; }
  [[nodiscard]] Pins& pins() { return pins_; }

  /// Starts and counts copies of one direction into, out of or within a device's memory.
  [[nodiscard]] Transfer send(MemoryId device, std::span<const Copy> copies);
  void count_conversion(bool to_device);
  [[nodiscard]] DataCounters counters() const;

  /// Before any handle is made. The observer may be called on any thread.
  void observe(const std::function<void(MemoryId from, MemoryId to, const Delivery&)>& observer);

 private:
  void add(const std::shared_ptr<Device>& device);
  void attach_observer(DeviceMemory& memory, MemoryId id) const;

  std::mutex growing_;
  std::vector<std::unique_ptr<DeviceMemory>> memories_;  // The first `count_ - 1` are set, and never change.
  std::atomic<std::size_t> count_ = 1;
  std::atomic<bool> capacity_is_fixed_ = false;
  std::function<void()> load_opencl_ = [] {};
  std::function<void(MemoryId from, MemoryId to, const Delivery&)> observer_;
  RegisteredRanges registered_ranges_;
  Pins pins_;
  mutable std::mutex counting_;
  DataCounters counters_;
};

/// Room for some handles in a memory, for as long as this lives, if there was any. The host always has room.
class Reservation {
 public:
  Reservation(Memories& memories, MemoryId memory, std::vector<Access> accesses, Need need);
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation();

  [[nodiscard]] Room room() const { return room_; }
  explicit operator bool() const { return room_ == Room::taken; }

 private:
  DeviceMemory* memory_;
  std::vector<Access> accesses_;
  Room room_;
};

}  // namespace smlease::detail
