#pragma once

#include <smlease/interfaces/access.hpp>
#include <smlease/interfaces/layout.hpp>
#include <smlease/interfaces/memory/device_memory.hpp>
#include <smlease/interfaces/memory/geometry.hpp>
#include <smlease/interfaces/memory/invalid_regions.hpp>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

namespace smlease::detail {

class Store;

/// A handle's replicas in the machine's memories, kept coherent.
///
/// The dependency graph gives each caller the right to its mode of access; readers and evictions may call at the same
/// time. Unless it says so, no call waits: those that return false have started copies and must be repeated. A replica
/// on a device must have been reserved there. A write counts from when its task is queued.
///
/// A part lies inside the memory of the whole on the host and in a GPU's home, and has packed replicas elsewhere. While
/// it is *backed*, the whole has the same contents and is where it gets them. A part's lock is taken before the
/// whole's.
class Contents {
 public:
  Contents(Store& store, Layout layout, std::string name);

  /// The part of `whole` at `ranges`. It has no contents yet.
  Contents(Contents& whole, PartLayout part, std::span<const Range> ranges, std::string name);

  Contents(const Contents&) = delete;
  Contents& operator=(const Contents&) = delete;
  /// Waits for copies.
  ~Contents();

  [[nodiscard]] Store& store() const { return store_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] const Geometry& geometry(std::size_t piece) const { return geometry_[piece]; }

  /// Whether any plain access to it is allowed, whatever other such handles the task uses.
  [[nodiscard]] bool is_simple() const { return simple_; }

  // For tasks.

  /// Whether the host can make the access without any other call. Never true for a mode that is not plain.
  [[nodiscard]] bool ready_on_host(Mode mode) const {
    return host_allows_.load(std::memory_order_acquire) >= static_cast<std::uint8_t>(mode);
  }

  /// Whether reading in `memory` needs no further copy from another memory to be started.
  [[nodiscard]] bool resident(MemoryId memory);

  /// Asks for the cache lines that the next calls need, all at once.
  void warm() const;

  /// Throws `Spoiled` for reading what a failed task was to write, and `UsageError` for what nothing has written.
  [[nodiscard]] bool prepare(MemoryId memory, Mode mode);

  /// After `prepare`: makes the replica in `memory` the only valid one. May wait for a write-back that has just begun.
  void begin_writing(MemoryId memory, Mode mode);

  /// After `prepare`.
  [[nodiscard]] Operand operand(MemoryId memory) const {
    const bool converted = memory != MemoryId::host && hub_ != MemoryId::host;
    return {converted ? layout_.device_format->layout.shape : layout_.shape, replica(memory).buffers, converted};
  }

  /// Makes the contents invalid until they are written again.
  void spoil(std::shared_ptr<const Failure> failure);

  // For the runtime's own steps.

  /// Like `prepare` for reading and writing, but takes whatever contents there are.
  [[nodiscard]] bool bring(MemoryId memory);

  /// The same for the application's memory, if there is any. Throws if a step has lost them and nobody knows.
  [[nodiscard]] bool bring_home();

  /// Makes it as if nothing had written the contents.
  [[nodiscard]] bool clear();

  [[nodiscard]] InvalidRegions invalid_regions();

  // For a device's memory, under its lock.

  [[nodiscard]] Residence& residence(MemoryId memory) { return replica(memory).residence; }

  /// The room that a replica takes there.
  [[nodiscard]] std::size_t footprint(MemoryId memory) const { return lies_at_home(memory) ? 0 : device_bytes_; }

  /// False if the device is full.
  [[nodiscard]] bool move_in(MemoryId memory);
  [[nodiscard]] bool move_out(MemoryId memory);
  void write_back(MemoryId memory);

  // For switching between a whole and its parts, on a part.

  /// Its own valid replicas.
  [[nodiscard]] bool is_valid_in(MemoryId memory);

  /// Becomes backed, with the contents of the whole.
  void inherit(const InvalidRegions& of_whole);

  /// Becomes backed, now that the whole has been given its contents.
  void lean_on_whole();

  /// After that: forgets the replicas that lie in the whole's memory, which only the whole fills from now on.
  [[nodiscard]] bool forget_shared_memory();

  /// Ends being backed, with a valid replica in `memory`.
  [[nodiscard]] bool stand_alone(MemoryId memory);

  /// The copies from its valid replica in `memory` into the whole's, which has been prepared.
  void add_copies_to_whole(std::vector<Copy>& copies, MemoryId memory) const;

  /// On the whole: its replica in `memory` has been put together from the parts.
  void assume(MemoryId memory, InvalidRegions invalid);

 protected:
  /// Makes an access to contents that nothing has written start from what `fill` writes on the host.
  void start_from(std::function<void(const Operand&)> fill) { fill_ = std::move(fill); }

 private:
  struct Replica {
    std::vector<Buffer> buffers;
    bool placed = false;
    bool valid = false;
    bool pinned_for = false;       // The host's memory has been offered to this device for pinning.
    bool lacks_constants = false;  // Their copy has failed.
    Transfer arrival;              // Makes it valid.
    Transfer constants;
    Transfer departure;  // Into a part.
    Residence residence;
  };

  [[nodiscard]] const Replica& replica(MemoryId memory) const { return replicas_[static_cast<std::size_t>(memory)]; }
  [[nodiscard]] Replica& replica(MemoryId memory) { return replicas_[static_cast<std::size_t>(memory)]; }
  [[nodiscard]] bool on_host(MemoryId memory) const { return memory == MemoryId::host || memory == hub_; }
  [[nodiscard]] bool lies_at_home(MemoryId memory) const { return memory == layout_.home_memory && at_home_; }
  [[nodiscard]] bool lies_in_whole(MemoryId memory) const { return memory == MemoryId::host || lies_at_home(memory); }
  [[nodiscard]] std::span<const Piece> pieces_in(MemoryId memory) const;
  [[nodiscard]] std::span<const Geometry> geometry_in(MemoryId memory) const;
  [[nodiscard]] bool is_given(MemoryId memory, const Piece& piece) const;

  // Coherence, under the lock.
  bool poll_transfers();
  void require_contents();
  [[nodiscard]] bool fetch(MemoryId memory);
  [[nodiscard]] bool fetch_into_host(MemoryId memory);
  [[nodiscard]] bool cut_out(MemoryId memory);
  [[nodiscard]] bool is_last_valid(MemoryId memory) const;
  void convert(MemoryId from, MemoryId to);
  void send(MemoryId from, MemoryId to);
  void keep_only(const Replica* valid, InvalidRegions invalid);
  void publish();

  // Placement, under the lock.
  void measure();
  void place(MemoryId memory);
  [[nodiscard]] bool allocate(MemoryId memory);
  void release(MemoryId memory) noexcept;
  void send_constants(MemoryId memory);
  void pin_for(MemoryId memory);

  std::atomic<std::uint8_t> host_allows_ = 0;  // The highest mode.
  MemoryId hub_ = MemoryId::host;              // The replica on the host through which devices exchange the contents.
  bool at_home_ = false;                       // Its replica in the home memory is the application's memory.
  bool simple_ = false;
  Store& store_;
  std::vector<Replica> replicas_;  // By memory. One more is the hub, if there is a device format.
  std::size_t bytes_ = 0;
  std::size_t device_bytes_ = 0;
  std::mutex mutex_;
  bool backed_ = false;
  InvalidRegions invalid_;
  Layout layout_;
  std::vector<Geometry> geometry_;  // Of the pieces, then of those of the device format.
  Contents* whole_ = nullptr;
  Contents* root_ = this;
  Box box_;
  std::vector<std::shared_ptr<void>> pins_;
  std::function<void(const Operand&)> fill_;
  std::string name_;
};

}  // namespace smlease::detail
