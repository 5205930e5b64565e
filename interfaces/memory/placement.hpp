#pragma once

#include <smlease/interfaces/layout.hpp>
#include <smlease/interfaces/memory/geometry.hpp>
#include <smlease/interfaces/memory/memories.hpp>

#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

namespace smlease::detail {

/// Where a handle's replicas lie: the buffers that it has in each memory, whatever they hold.
///
/// A part lies inside the whole on the host and in a GPU's home, and has packed buffers elsewhere. The *root* is the
/// handle that was first split. The *hub* is the replica on the host through which devices exchange the contents. It is
/// the host's own, unless there is a device format.
///
/// Functions that are not const need the handle's lock, which is taken before the root's.
class Placement {
 public:
  Placement(Memories& memories, Layout layout, std::string name, std::mutex& lock);
  Placement(Placement& whole, PartLayout part, std::string name, std::mutex& lock);
  Placement(const Placement&) = delete;
  Placement& operator=(const Placement&) = delete;
  /// No copy may be under way.
  ~Placement();

  [[nodiscard]] Memories& memories() const { return memories_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] const Geometry& geometry(std::size_t piece) const { return geometry_[piece]; }
  [[nodiscard]] bool is_empty() const { return bytes_ == 0 && device_bytes_ == 0; }

  /// One for each memory, and one more if the hub is not the host's.
  [[nodiscard]] std::size_t replica_count() const { return slots_.size(); }
  [[nodiscard]] MemoryId hub() const { return hub_; }
  [[nodiscard]] bool on_host(MemoryId memory) const { return memory == MemoryId::host || memory == hub_; }

  /// Whether its replica in the home memory is the application's memory.
  [[nodiscard]] bool has_home() const { return has_home_; }
  [[nodiscard]] bool lies_at_home(MemoryId memory) const { return memory == layout_.home_memory && has_home_; }
  [[nodiscard]] bool lies_in_whole(MemoryId memory) const { return memory == MemoryId::host || lies_at_home(memory); }

  /// Whether the application has given all that there is to the contents.
  [[nodiscard]] bool starts_with_contents() const;

  /// The room that a replica takes on a device.
  [[nodiscard]] std::size_t footprint(MemoryId memory) const { return lies_at_home(memory) ? 0 : device_bytes_; }

  [[nodiscard]] const Operand& operand(MemoryId memory) const { return slot(memory).operand; }

  /// Makes sure of the buffers. On a device, `allocate` must have come first.
  void place(MemoryId memory);

  /// False if the device is full. On a device, it starts the copy of the constant pieces.
  [[nodiscard]] bool allocate(MemoryId memory);
  void release(MemoryId memory) noexcept;
  void unpin() { pins_.clear(); }

  /// Notes the copies of constant pieces that have ended, and says whether none is left.
  bool poll_constants();
  [[nodiscard]] bool awaits_constants(MemoryId memory) const { return slot(memory).constants.pending(); }

  /// Starts that copy again if it has failed, and says so.
  [[nodiscard]] bool resend_constants(MemoryId memory);

  /// Starts the copy of the other pieces between the hub and a device.
  [[nodiscard]] Transfer send(MemoryId from, MemoryId to);

  /// For a part: the copies within a memory between its buffers and its place in a handle around it.
  enum class Way : bool { out_of_outer, into_outer };
  void add_copies_within(std::vector<Copy>& copies, MemoryId memory, const Placement& outer, Way way) const;

 private:
  struct Slot {
    Operand operand;  // Of the buffers, once they are placed.
    std::vector<Buffer> buffers;
    bool placed = false;
    bool pinned_for = false;       // The host's memory has been offered to this device for pinning.
    bool lacks_constants = false;  // Their copy has failed.
    Transfer constants;
  };

  [[nodiscard]] const Slot& slot(MemoryId memory) const { return slots_[static_cast<std::size_t>(memory)]; }
  [[nodiscard]] Slot& slot(MemoryId memory) { return slots_[static_cast<std::size_t>(memory)]; }
  [[nodiscard]] std::span<const Piece> pieces_in(MemoryId memory) const;
  [[nodiscard]] std::span<const Geometry> geometry_in(MemoryId memory) const;
  [[nodiscard]] bool is_given(MemoryId memory, const Piece& piece) const;
  void measure();
  void send_constants(MemoryId memory);
  void pin_for(MemoryId memory);

  Memories& memories_;
  MemoryId hub_ = MemoryId::host;
  bool has_home_ = false;
  std::vector<Slot> slots_;
  std::size_t bytes_ = 0;
  std::size_t device_bytes_ = 0;
  Layout layout_;
  std::vector<Geometry> geometry_;  // Of the pieces, then of those of the device format.
  Placement* root_ = this;
  std::mutex& lock_;
  std::vector<std::shared_ptr<void>> pins_;
  std::string name_;
};

}  // namespace smlease::detail
