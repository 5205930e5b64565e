#pragma once

#include <smlease/partition/cuda/driver_api.hpp>
#include <smlease/partition/cuda/gpu.hpp>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace smlease::detail {

/// Room for the control block (in device memory) and the status block (in mapped host memory) of one lease or lane.
struct ControlMemory {
  /// For taking the addresses of its members, which only the device can read.
  template <class Control>
  [[nodiscard]] Control& control_as() const {
    return *reinterpret_cast<Control*>(control);
  }
  template <class Status>
  [[nodiscard]] Status& status_as() const {
    return *static_cast<Status*>(status);
  }

  CUdeviceptr control = 0;
  void* status = nullptr;
};
using SharedControl = std::shared_ptr<const ControlMemory>;

/// Reads a word of a status block. What the device wrote before that word can be read afterwards.
template <class Word>
[[nodiscard]] Word load_from_device(Word& word) {
  return std::atomic_ref(word).load(std::memory_order_acquire);
}

/// In device memory.
struct Bitmap {
  [[nodiscard]] unsigned* words() const { return reinterpret_cast<unsigned*>(address); }

  CUdeviceptr address = 0;
  std::int64_t bits = 0;
};
using SharedBitmap = std::shared_ptr<const Bitmap>;

/// Hands out that memory without ever freeing any, which would wait for every kernel on the device.
/// Every member may be called from any thread, with the primary context current.
class ControlPool {
 public:
  /// Whatever else the host writes to a control block or copies from it goes through `stream` too.
  explicit ControlPool(CUstream stream) : stream_(stream) {}
  ControlPool(const ControlPool&) = delete;
  ControlPool& operator=(const ControlPool&) = delete;
  ~ControlPool();

  /// The status block and the first `control_bytes` of the control block are zero. The last owner returns it to the
  /// pool.
  [[nodiscard]] SharedControl acquire(std::size_t control_bytes);

  /// At least `bits` clear bits. The last owner returns them to the pool.
  [[nodiscard]] SharedBitmap acquire_bitmap(std::int64_t bits);

  /// Keeps `controls` from reuse until `streams` are idle. Attempts at finished launches can be queued behind others'
  /// kernels for any length of time, and they still touch that memory.
  void retire(std::vector<std::shared_ptr<CUstream_st>> streams, std::vector<SharedControl> controls);

 private:
  struct Retired {
    std::vector<std::shared_ptr<CUstream_st>> streams;
    std::vector<SharedControl> controls;
  };

  [[nodiscard]] ControlMemory take();
  [[nodiscard]] Bitmap take_bitmap(std::int64_t bits);
  void add_slab();
  void clear(CUdeviceptr address, std::size_t bytes) const;
  void reap();

  CUstream stream_;
  std::mutex mutex_;
  std::vector<ControlMemory> slabs_;
  std::vector<ControlMemory> free_;
  std::vector<Bitmap> free_bitmaps_;
  std::mutex retired_mutex_;  ///< Taken before `mutex_`.
  std::vector<Retired> retired_;
};

}  // namespace smlease::detail
