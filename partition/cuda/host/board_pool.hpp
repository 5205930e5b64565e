#pragma once

#include <smlease/partition/cuda/driver_api.hpp>
#include <smlease/partition/cuda/gpu.hpp>

#include <memory>
#include <mutex>
#include <vector>

namespace smlease::detail {

/// Room for the board (in device memory) and the mailbox (in mapped host memory) of one lease or lane.
struct BoardMemory {
  CUdeviceptr board = 0;
  void* mailbox = nullptr;
};
using SharedBoard = std::shared_ptr<const BoardMemory>;

/// Hands out that memory without ever freeing any, which would wait for every kernel on the device.
/// Every member may be called from any thread, with the primary context current.
class BoardPool {
 public:
  /// Whatever else the host writes to a board or copies from it goes through `control` too.
  explicit BoardPool(CUstream control) : control_(control) {}
  BoardPool(const BoardPool&) = delete;
  BoardPool& operator=(const BoardPool&) = delete;
  ~BoardPool();

  /// The mailbox and the first `board_bytes` of the board are zero. The last owner returns it to the pool.
  [[nodiscard]] SharedBoard acquire(std::size_t board_bytes);

  /// Keeps `boards` from reuse until `streams` are idle. Attempts at finished launches can be queued behind others'
  /// kernels for any length of time, and they still touch the boards.
  void retire(std::vector<GpuStream> streams, std::vector<SharedBoard> boards);

 private:
  struct Retired {
    std::vector<GpuStream> streams;
    std::vector<SharedBoard> boards;
  };

  [[nodiscard]] BoardMemory take();
  void add_slab();
  void reap();

  CUstream control_;
  std::mutex mutex_;
  std::vector<BoardMemory> slabs_;
  std::vector<BoardMemory> free_;
  std::mutex retired_mutex_;  ///< Taken before `mutex_`.
  std::vector<Retired> retired_;
};

}  // namespace smlease::detail
