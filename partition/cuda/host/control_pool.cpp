#include <smlease/partition/cuda/host/control_pool.hpp>
#include <smlease/partition/protocol.hpp>

#include <algorithm>
#include <cstring>

namespace smlease::detail {
namespace {

constexpr std::size_t kControlBytes = std::max(sizeof(LaneControl), sizeof(LeaseControl));
constexpr std::size_t kStatusBytes = 4096;
constexpr std::size_t kPairsPerSlab = 64;
static_assert(sizeof(LaneStatus) <= kStatusBytes && sizeof(LeaseStatus) <= kStatusBytes);

bool has_ended(const GpuStream& stream) {
  return SMLEASE_CU_ENTRY(cuStreamQuery)(stream.get()) != CUDA_ERROR_NOT_READY;
}

}  // namespace

ControlPool::~ControlPool() {
  for (const Retired& retired : retired_) {
    for (const GpuStream& stream : retired.streams) SMLEASE_CU_ENTRY(cuStreamSynchronize)(stream.get());
  }
  retired_.clear();
  SMLEASE_CU_ENTRY(cuStreamSynchronize)(stream_);
  for (const ControlMemory& slab : slabs_) {
    SMLEASE_CU_ENTRY(cuMemFree)(slab.control);
    if (slab.status != nullptr) SMLEASE_CU_ENTRY(cuMemFreeHost)(slab.status);
  }
}

SharedControl ControlPool::acquire(std::size_t control_bytes) {
  reap();
  const SharedControl memory(new ControlMemory(take()), [this](const ControlMemory* released) {
    const std::unique_ptr<const ControlMemory> owner(released);
    const std::lock_guard lock(mutex_);
    free_.push_back(*released);
  });
  // A copy, because a memset may be a kernel, and that needs a free SM.
  const std::vector<std::byte> zeros(control_bytes);
  if (!zeros.empty()) SMLEASE_CU(cuMemcpyHtoDAsync, memory->control, zeros.data(), zeros.size(), stream_);
  SMLEASE_CU(cuStreamSynchronize, stream_);
  std::memset(memory->status, 0, kStatusBytes);
  return memory;
}

void ControlPool::retire(std::vector<GpuStream> streams, std::vector<SharedControl> controls) {
  {
    const std::lock_guard lock(retired_mutex_);
    retired_.push_back({std::move(streams), std::move(controls)});
  }
  reap();
}

void ControlPool::reap() {
  const std::lock_guard lock(retired_mutex_);
  std::erase_if(retired_, [](const Retired& retired) { return std::ranges::all_of(retired.streams, has_ended); });
}

ControlMemory ControlPool::take() {
  const std::lock_guard lock(mutex_);
  if (free_.empty()) add_slab();
  const ControlMemory memory = free_.back();
  free_.pop_back();
  return memory;
}

void ControlPool::add_slab() {
  CUdeviceptr controls = 0;
  SMLEASE_CU(cuMemAlloc, &controls, kPairsPerSlab * kControlBytes);
  ControlMemory& slab = slabs_.emplace_back(ControlMemory{.control = controls});
  SMLEASE_CU(cuMemHostAlloc, &slab.status, kPairsPerSlab * kStatusBytes, CU_MEMHOSTALLOC_DEVICEMAP);
  for (std::size_t i = 0; i < kPairsPerSlab; ++i) {
    free_.push_back({controls + i * kControlBytes, static_cast<std::byte*>(slab.status) + i * kStatusBytes});
  }
}

}  // namespace smlease::detail
