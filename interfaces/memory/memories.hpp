#pragma once

#include <smlease/drivers/hardware.hpp>
#include <smlease/interfaces/counters.hpp>
#include <smlease/interfaces/memory/device_memory.hpp>
#include <smlease/interfaces/memory/pins.hpp>
#include <smlease/interfaces/memory/registered_ranges.hpp>

#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

namespace smlease::detail {

/// The memories of one runtime, and the traffic between them. Thread-safe.
class Memories {
 public:
  explicit Memories(const Hardware& hardware);

  [[nodiscard]] std::size_t memory_count() const { return memories_.size() + 1; }
  [[nodiscard]] DeviceMemory& memory(MemoryId id) { return memories_[static_cast<std::size_t>(id) - 1]; }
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
  std::deque<DeviceMemory> memories_;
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
