#pragma once

#include <smlease/interfaces/access.hpp>
#include <smlease/interfaces/failure.hpp>
#include <smlease/interfaces/layout.hpp>
#include <smlease/interfaces/memory_id.hpp>
#include <smlease/interfaces/order/access_order.hpp>

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace smlease::detail {

class Link;
class Store;

/// What stands behind a handle: its replicas in the machine's memories, kept coherent.
///
/// The dependency graph gives each caller the right to its mode of access. Readers may call at the same time.
class Data {
 public:
  Data(Store& store, Layout layout, std::string name);
  Data(const Data&) = delete;
  Data& operator=(const Data&) = delete;
  ~Data();

  [[nodiscard]] AccessOrder& order() { return order_; }
  [[nodiscard]] Store& store() const { return store_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  /// Whether the host can make the access without `prepare` and `begin_writing`.
  [[nodiscard]] bool ready_on_host(Mode mode) const {
    return on_host_.load(std::memory_order_acquire) >= (writes(mode) ? OnHost::only_copy : OnHost::valid);
  }

  /// Whether reading in `memory` needs no further copy to be started.
  [[nodiscard]] bool resident(MemoryId memory);

  /// Allocates and starts copies as needed. Never waits: call it until it returns true. Throws `Spoiled` for reading
  /// what a failed task was to write, and `UsageError` for reading what nothing has written.
  [[nodiscard]] bool prepare(MemoryId memory, Mode mode);

  /// After `prepare`: makes the replica in `memory` the only valid one.
  void begin_writing(MemoryId memory);

  /// Makes the contents invalid until they are written again.
  void spoil(std::shared_ptr<const Failure> failure);

  /// After `prepare`.
  [[nodiscard]] Operand operand(MemoryId memory) const { return {layout_.shape, replica(memory).buffers}; }

  /// Finishes all copies and brings the latest contents to the application's memory, if there are both.
  void bring_home();

 private:
  enum class OnHost : std::uint8_t { missing, valid, only_copy };

  struct Replica {
    std::vector<Buffer> buffers;  // Empty until allocated.
    bool valid = false;
    Link* arriving = nullptr;  // The link that is filling it.
    Mark arrival = 0;
  };

  [[nodiscard]] const Replica& replica(MemoryId memory) const { return replicas_[static_cast<std::size_t>(memory)]; }
  [[nodiscard]] Replica& replica(MemoryId memory) { return replicas_[static_cast<std::size_t>(memory)]; }
  [[nodiscard]] bool settle();
  [[nodiscard]] bool fetch(MemoryId memory);
  void allocate(MemoryId memory);
  void release(MemoryId memory, const std::vector<Buffer>& buffers) noexcept;
  void send(MemoryId from, MemoryId to);
  void publish();

  AccessOrder order_;  // On a line of its own, which only submitting threads touch.
  std::atomic<OnHost> on_host_ = OnHost::missing;
  Store& store_;
  std::vector<Replica> replicas_;
  Layout layout_;
  std::size_t bytes_ = 0;
  bool has_home_ = false;
  std::string name_;
  std::mutex mutex_;
  std::shared_ptr<const Failure> failure_;
};

}  // namespace smlease::detail
