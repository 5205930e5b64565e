#include <smlease/interfaces/memory/memory.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <utility>

namespace smlease::detail {

Mark Link::send(std::span<const Copy> copies) {
  const std::scoped_lock lock(mutex_);
  if (!queue_) queue_ = device_.make_queue({});
  for (const Copy& copy : copies) queue_->copy(copy);
  return queue_->mark();
}

bool Link::arrived(Mark mark) {
  if (reached_ >= mark) return true;
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) reached_ = queue_->reached();
  return reached_ >= mark;
}

DeviceMemory::DeviceMemory(std::shared_ptr<Device> device)
    : device_(std::move(device)), inbound_(*device_), outbound_(*device_) {}

void* DeviceMemory::allocate(std::size_t bytes) {
  if (void* const base = device_->allocate(bytes)) return base;
  const DeviceInfo& info = device_->info();
  throw ResourceError(fmt::format("no room for {} bytes on {}, which has {}", bytes, info.name, info.memory_bytes));
}

}  // namespace smlease::detail
