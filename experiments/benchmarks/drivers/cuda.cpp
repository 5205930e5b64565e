// The cost of tiny tasks and of large copies on a CUDA queue, beside bare CUDA calls.
#include "increment.hpp"
#include "stopwatch.hpp"

#include <smlease/drivers/hardware.hpp>

#include <cuda_runtime_api.h>

#include <vector>

namespace smlease::benchmarks {
namespace {

void measure_tasks(CudaQueue& queue, const SmSet& sms, cudaStream_t stream) {
  constexpr int kTasks = 10'000;
  auto* const counter = static_cast<unsigned*>(queue.scratch(sizeof(unsigned)).base);
  const auto bare = [&] {
    for (int i = 0; i < kTasks; ++i) launch_increment(counter, stream);
    cudaStreamSynchronize(stream);
  };
  const auto measure = [&](std::string_view name, int tasks_per_mark, const auto& body) {
    const auto ours = [&] {
      for (int i = 1; i <= kTasks; ++i) {
        queue.begin_task(sms);
        body();
        if (i % tasks_per_mark == 0) std::ignore = std::pair{queue.mark(), queue.reached()};
      }
      spin_until_done(queue);
    };
    compare(fmt::format("{}, a mark and a poll every {}", name, tasks_per_mark), kTasks, ours, bare);
  };
  for (const int tasks_per_mark : {1, 16}) {
    measure("marked kernel", tasks_per_mark, [&] { queue.launch(marked_increment(counter)); });
    measure("kernel on stream()", tasks_per_mark, [&] { launch_increment(counter, queue.stream()); });
  }
  measure("no kernel", 1, [] {});
  measure("cublas() alone", kTasks, [&] { static_cast<void>(queue.cublas()); });
}

void measure_copies(Device& device, Queue& queue, cudaStream_t stream) {
  constexpr std::size_t kPitch = 16U << 10U;
  constexpr std::size_t kRows = 8192;
  std::vector<char> host(kPitch * kRows, 1);
  const Address block = queue.scratch(host.size());
  const auto measure = [&](std::string_view memory) {
    for (const std::size_t width : {kPitch, kPitch / 2}) {
      for (const Copy& copy : {Copy{Direction::to_device, block, {host.data()}, width, kRows, width, kPitch},
                               Copy{Direction::to_host, {host.data()}, block, width, kRows, kPitch, width}}) {
        const auto ours = [&] {
          queue.copy(copy);
          spin_until_done(queue);
        };
        const auto bare = [&] {
          if (width == kPitch) {
            cudaMemcpyAsync(copy.to.base, copy.from.base, host.size(), cudaMemcpyDefault, stream);
          } else {
            cudaMemcpy2DAsync(copy.to.base, copy.to_pitch, copy.from.base, copy.from_pitch, width, kRows,
                              cudaMemcpyDefault, stream);
          }
          cudaStreamSynchronize(stream);
        };
        compare(
            fmt::format("{} MiB {}, {}, to the {}", width * kRows >> 20U, memory, width == kPitch ? "dense" : "strided",
                        copy.direction == Direction::to_host ? "host" : "GPU"),
            1, ours, bare);
      }
    }
  };
  measure("pageable");
  std::shared_ptr<void> pin;
  fmt::print("pinning takes {:.0f} us\n", 1e6 * seconds_of([&] { pin = device.pin(host.data(), host.size()); }));
  measure("pinned");
}

void measure(Device& device) {
  const SmSet sms = SmSet::range(0, device.info().sm_count);
  const auto lease = device.make_lease(sms);
  const auto queue = device.make_queue({.lease = lease.get()});
  queue->begin_task(sms);
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  fmt::print("{}, {}\n", device.info().name, device.info().driver);
  measure_copies(device, *queue, stream);
  measure_tasks(dynamic_cast<CudaQueue&>(*queue), sms, stream);
  cudaStreamDestroy(stream);
}

}  // namespace
}  // namespace smlease::benchmarks

int main() {
  const smlease::Hardware hardware = smlease::open_hardware({.opencl = 0});
  if (hardware.gpus.empty()) fmt::print("this machine has no GPU\n");
  for (const auto& device : hardware.gpus) smlease::benchmarks::measure(*device);
}
