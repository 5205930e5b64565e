#include <smlease/drivers/memory_pool.hpp>

#include <algorithm>
#include <bit>
#include <utility>

namespace smlease {
namespace {

constexpr std::size_t kSmallestStep = 256;
constexpr std::size_t kLargestStep = 2U << 20U;

// Eight sizes to each doubling, so that little is wasted and requests that differ slightly share blocks.
std::size_t block_size(std::size_t bytes) {
  const std::size_t step = std::clamp(std::bit_floor(bytes) / 8, kSmallestStep, kLargestStep);
  return std::max(step, (bytes + step - 1) / step * step);
}

}  // namespace

MemoryPool::MemoryPool(Source source) : source_(std::move(source)) {}

MemoryPool::~MemoryPool() { free_idle(); }

void* MemoryPool::allocate(std::size_t bytes) {
  if (bytes > source_.capacity) return nullptr;
  const std::size_t size = block_size(bytes);
  if (void* block = take_idle(size)) return block;
  if (void* block = take_new(size)) return block;
  free_idle();
  return take_new(size);
}

void MemoryPool::release(void* block, std::size_t bytes) noexcept {
  if (block == nullptr) return;
  const std::size_t size = block_size(bytes);
  {
    const std::scoped_lock lock(mutex_);
    if (idle_bytes_ + size <= source_.idle_limit) {
      idle_[size].push_back(block);
      idle_bytes_ += size;
      return;
    }
    held_bytes_ -= size;
  }
  source_.free(block);
}

void* MemoryPool::take_idle(std::size_t size) {
  const std::scoped_lock lock(mutex_);
  const auto found = idle_.find(size);
  if (found == idle_.end() || found->second.empty()) return nullptr;
  void* block = found->second.back();
  found->second.pop_back();
  idle_bytes_ -= size;
  return block;
}

void* MemoryPool::take_new(std::size_t size) {
  std::unique_lock lock(mutex_);
  if (held_bytes_ + size > source_.capacity) return nullptr;
  lock.unlock();
  void* block = source_.allocate(size);
  lock.lock();
  if (block != nullptr) held_bytes_ += size;
  return block;
}

void MemoryPool::free_idle() {
  std::unique_lock lock(mutex_);
  const auto idle = std::exchange(idle_, {});
  held_bytes_ -= std::exchange(idle_bytes_, 0);
  lock.unlock();
  for (const auto& [size, blocks] : idle) std::ranges::for_each(blocks, source_.free);
}

}  // namespace smlease
