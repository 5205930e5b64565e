#include <smlease/interfaces/memory/pins.hpp>

#include <iterator>
#include <utility>

namespace smlease::detail {

std::shared_ptr<void> Pins::hold(Device& device, void* first, std::size_t bytes) {
  const auto start = reinterpret_cast<std::uintptr_t>(first);
  const std::scoped_lock lock(mutex_);
  if (const auto behind = pins_.lower_bound(start + bytes); behind != pins_.begin()) {
    const auto& [other_start, other] = *std::prev(behind);
    if (other.end > start) return other_start <= start && start + bytes <= other.end ? other.holders.lock() : nullptr;
  }
  std::shared_ptr<void> pin = device.pin(first, bytes);
  if (!pin) return nullptr;
  std::shared_ptr<void> holders(first, [this, start, pin = std::move(pin)](void* /*first*/) mutable {
    pin.reset();  // Outside the lock, since it may wait for running kernels.
    const std::scoped_lock unpinned(mutex_);
    pins_.erase(start);
  });
  pins_[start] = {start + bytes, holders};
  return holders;
}

}  // namespace smlease::detail
