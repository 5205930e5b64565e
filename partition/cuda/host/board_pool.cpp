#include <smlease/partition/cuda/host/board_pool.hpp>
#include <smlease/partition/protocol.hpp>

#include <algorithm>
#include <cstring>

namespace smlease::detail {
namespace {

constexpr std::size_t kBoardBytes = std::max(sizeof(LaneBoard), sizeof(LeaseBoard));
constexpr std::size_t kMailboxBytes = 4096;
constexpr std::size_t kSlabBoards = 64;
static_assert(sizeof(LaneMailbox) <= kMailboxBytes && sizeof(LeaseMailbox) <= kMailboxBytes);

bool has_ended(const GpuStream& stream) {
  return SMLEASE_CU_ENTRY(cuStreamQuery)(stream.get()) != CUDA_ERROR_NOT_READY;
}

}  // namespace

BoardPool::~BoardPool() {
  for (const Retired& retired : retired_) {
    for (const GpuStream& stream : retired.streams) SMLEASE_CU_ENTRY(cuStreamSynchronize)(stream.get());
  }
  retired_.clear();
  SMLEASE_CU_ENTRY(cuStreamSynchronize)(control_);
  for (const BoardMemory& slab : slabs_) {
    SMLEASE_CU_ENTRY(cuMemFree)(slab.board);
    if (slab.mailbox != nullptr) SMLEASE_CU_ENTRY(cuMemFreeHost)(slab.mailbox);
  }
}

SharedBoard BoardPool::acquire(std::size_t board_bytes) {
  reap();
  const SharedBoard memory(new BoardMemory(take()), [this](const BoardMemory* released) {
    const std::unique_ptr<const BoardMemory> owner(released);
    const std::lock_guard lock(mutex_);
    free_.push_back(*released);
  });
  // A copy, because a memset may be a kernel, and that needs a free SM.
  const std::vector<std::byte> zeros(board_bytes);
  if (!zeros.empty()) SMLEASE_CU(cuMemcpyHtoDAsync, memory->board, zeros.data(), zeros.size(), control_);
  SMLEASE_CU(cuStreamSynchronize, control_);
  std::memset(memory->mailbox, 0, kMailboxBytes);
  return memory;
}

void BoardPool::retire(std::vector<GpuStream> streams, std::vector<SharedBoard> boards) {
  {
    const std::lock_guard lock(retired_mutex_);
    retired_.push_back({std::move(streams), std::move(boards)});
  }
  reap();
}

void BoardPool::reap() {
  const std::lock_guard lock(retired_mutex_);
  std::erase_if(retired_, [](const Retired& retired) { return std::ranges::all_of(retired.streams, has_ended); });
}

BoardMemory BoardPool::take() {
  const std::lock_guard lock(mutex_);
  if (free_.empty()) add_slab();
  const BoardMemory memory = free_.back();
  free_.pop_back();
  return memory;
}

void BoardPool::add_slab() {
  CUdeviceptr boards = 0;
  SMLEASE_CU(cuMemAlloc, &boards, kSlabBoards * kBoardBytes);
  BoardMemory& slab = slabs_.emplace_back(BoardMemory{.board = boards});
  SMLEASE_CU(cuMemHostAlloc, &slab.mailbox, kSlabBoards * kMailboxBytes, CU_MEMHOSTALLOC_DEVICEMAP);
  for (std::size_t i = 0; i < kSlabBoards; ++i) {
    free_.push_back({boards + i * kBoardBytes, static_cast<std::byte*>(slab.mailbox) + i * kMailboxBytes});
  }
}

}  // namespace smlease::detail
