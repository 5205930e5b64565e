#include <smlease/common/error.hpp>
#include <smlease/partition/cuda/host/watchdog.hpp>

#include <fmt/core.h>

#include <cstddef>

namespace smlease::detail {

void Watchdog::watch(const Dispatcher& dispatcher, Epoch epoch) {
  const Clock::time_point now = Clock::now();
  if (now < look_at_) return;
  look_at_ = now + gpu_.options.patience;

  const Turn head = dispatcher.finished() + 1;
  const auto slot =
      gpu_.read<Slot>(lane_control_ + offsetof(LaneControl, slots) + dispatcher.head_slot() * sizeof(Slot));
  const auto lane_finished = gpu_.read<U64>(lane_control_ + offsetof(LaneControl, finished));
  const auto before = std::exchange(seen_, {head, epoch, slot.tickets, slot.popped});
  if (before != seen_ || slot.tickets == 0 || lane_finished + 1 != head) return;

  const ContextScope scope(gpu_.context);
  gpu_.utilities.stop_device(gpu_.control_stream.get());
  throw DeviceError(fmt::format(
      "marked launch {} started no virtual block for {} ms, and the device was stopped. Blocks of a marked kernel must "
      "not wait for each other, and no thread may return before a barrier or a warp-wide call in another function",
      head.value(), gpu_.options.patience.count()));
}

}  // namespace smlease::detail
