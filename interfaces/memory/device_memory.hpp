#pragma once

#include <smlease/drivers/device.hpp>
#include <smlease/interfaces/access.hpp>
#include <smlease/interfaces/counters.hpp>
#include <smlease/interfaces/memory/link.hpp>
#include <smlease/interfaces/memory_id.hpp>

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <span>

namespace smlease::detail {

class Contents;

/// A replica's standing in a device's memory, which that memory's lock guards.
struct Residence {
  std::list<Contents*>::iterator place{};
  bool listed = false;  ///< It takes up room.
  unsigned uses = 0;
  std::uint64_t visit = 0;
};

/// How far a reservation goes to get its room.
enum class Need : std::uint8_t {
  spare,    ///< It takes only room that is free.
  wanted,   ///< It evicts.
  pressing  ///< It evicts, and if it has to wait, later ones wait behind it.
};

enum class Room : std::uint8_t { taken, coming, lacking, never };

/// A device's memory: which replicas are in it, within a cap, and the ways into and out of it. Thread-safe.
class DeviceMemory {
 public:
  DeviceMemory(MemoryId id, std::shared_ptr<Device> device);

  /// Makes room for all the handles and keeps it until `unreserve`, or for none. Never waits: it starts the write-backs
  /// that are needed, and says `coming`. Whoever stops asking after a `pressing` call must call `withdraw`.
  [[nodiscard]] Room reserve(std::span<const Access> accesses, Need need);
  void unreserve(std::span<const Access> accesses) noexcept;
  void withdraw(std::span<const Access> accesses) noexcept;

  /// The room that the handles take together.
  [[nodiscard]] std::size_t demand(std::span<const Access> accesses);

  /// For a handle that is going: its replica is no longer counted or evicted.
  void forget(Contents& contents) noexcept;

  /// Evicts every replica that is not in use. Never waits, and returns false while write-backs are under way.
  [[nodiscard]] bool evacuate();

  void set_cap(std::size_t bytes);
  [[nodiscard]] MemoryUse use() const;

  [[nodiscard]] Device& device() const { return *device_; }
  [[nodiscard]] Link& inbound() { return inbound_; }
  [[nodiscard]] Link& outbound() { return outbound_; }

 private:
  [[nodiscard]] Room move_in(std::span<const Access> accesses, std::size_t missing, Need need);
  [[nodiscard]] Room evict(std::size_t bytes);
  [[nodiscard]] std::size_t distinct_bytes(std::span<const Access> accesses);
  void drop_uses(std::span<const Access> accesses) noexcept;

  const MemoryId id_;
  const std::shared_ptr<Device> device_;
  Link inbound_;  // Also for copies within the memory.
  Link outbound_;
  mutable std::mutex mutex_;  // Taken before the lock of any handle.
  MemoryUse use_;
  std::list<Contents*> idle_;  // The least recently used first.
  std::list<Contents*> in_use_;
  const Access* first_in_line_ = nullptr;
  std::uint64_t visits_ = 0;
};

}  // namespace smlease::detail
