#include <smlease/common/error.hpp>
#include <smlease/partition/cuda/host/watchdog.hpp>

#include <fmt/core.h>

#include <thread>

namespace smlease::detail {

void Watchdog::watch(Sequence head, Epoch epoch, const std::function<std::optional<U64>()>& blocks_started) {
  const Clock::time_point now = Clock::now();
  if (now < look_at_) return;
  look_at_ = now + gpu_.options.patience;

  const std::optional<U64> started = blocks_started();
  const auto before = std::exchange(seen_, {head, epoch, started});
  if (before != seen_ || !started) return;

  stop_device();
  throw DeviceError(fmt::format(
      "launch {} started no block for {} ms, and the device was stopped. Blocks must not wait for each other unless "
      "all "
      "fit the lease at once, and no thread may return before a barrier or a warp-wide call in another function",
      head.value(), gpu_.options.patience.count()));
}

void Watchdog::stop_device() {
  using namespace std::chrono_literals;
  const ContextScope scope(gpu_.context);
  CUstream stream = gpu_.control_stream.get();
  gpu_.utilities.stop_device(stream);
  const auto is_waiting = [&] { return SMLEASE_CU_ENTRY(cuStreamQuery)(stream) == CUDA_ERROR_NOT_READY; };
  for (const auto end = Clock::now() + 1s; is_waiting() && Clock::now() < end;) std::this_thread::sleep_for(1ms);
  if (is_waiting()) gpu_.is_stuck = true;
}

}  // namespace smlease::detail
