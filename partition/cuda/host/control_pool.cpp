#include <smlease/partition/cuda/host/control_pool.hpp>
#include <smlease/partition/protocol.hpp>

#include <algorithm>
#include <bit>
#include <climits>
#include <cstring>

namespace smlease::detail {
namespace {

constexpr std::size_t kControlBytes = std::max(sizeof(LaneControl), sizeof(LeaseControl));
constexpr std::size_t kStatusBytes = 4096;
constexpr std::size_t kPairsPerSlab = 64;
constexpr std::int64_t kFewestBits = 1 << 18;
static_assert(sizeof(LaneStatus) <= kStatusBytes && sizeof(LeaseStatus) <= kStatusBytes);

bool has_ended(const std::shared_ptr<CUstream_st>& stream) {
  return SMLEASE_CU_ENTRY(cuStreamQuery)(stream.get()) != CUDA_ERROR_NOT_READY;
}

}  // namespace

ControlPool::~ControlPool() {
  for (const Retired& retired : retired_) {
    for (const std::shared_ptr<CUstream_st>& stream : retired.streams)
      SMLEASE_CU_ENTRY(cuStreamSynchronize)(stream.get());
  }
  retired_.clear();
  SMLEASE_CU_ENTRY(cuStreamSynchronize)(stream_);
  for (const Bitmap& bitmap : free_bitmaps_) SMLEASE_CU_ENTRY(cuMemFree)(bitmap.address);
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
  clear(memory->control, control_bytes);
  std::memset(memory->status, 0, kStatusBytes);
  return memory;
}

SharedBitmap ControlPool::acquire_bitmap(std::int64_t bits) {
  const auto rounded = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(std::max(bits, kFewestBits)));
  SharedBitmap bitmap(new Bitmap(take_bitmap(rounded)), [this](const Bitmap* released) {
    const std::unique_ptr<const Bitmap> owner(released);
    const std::lock_guard lock(mutex_);
    free_bitmaps_.push_back(*released);
  });
  clear(bitmap->address, bitmap->bits / CHAR_BIT);
  return bitmap;
}

// A copy, because a memset may be a kernel, and that needs a free SM.
void ControlPool::clear(CUdeviceptr address, std::size_t bytes) const {
  const std::vector<std::byte> zeros(bytes);
  if (!zeros.empty()) SMLEASE_CU(cuMemcpyHtoDAsync, address, zeros.data(), zeros.size(), stream_);
  SMLEASE_CU(cuStreamSynchronize, stream_);
}

void ControlPool::retire(std::vector<std::shared_ptr<CUstream_st>> streams, std::vector<SharedControl> controls) {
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

Bitmap ControlPool::take_bitmap(std::int64_t bits) {
  const std::lock_guard lock(mutex_);
  Bitmap bitmap{.bits = bits};
  if (const auto free = std::ranges::find(free_bitmaps_, bits, &Bitmap::bits); free != free_bitmaps_.end()) {
    bitmap = *free;
    free_bitmaps_.erase(free);
  } else {
    SMLEASE_CU(cuMemAlloc, &bitmap.address, bits / CHAR_BIT);
  }
  return bitmap;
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
