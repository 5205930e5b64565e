// Transfers beside bare CUDA copies, a stream of tiles through a small cap, and the cost of a task among many handles.
#include "stream.hpp"

#include <smlease/common/quantile.hpp>

#include <cuda_runtime.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <numeric>
#include <vector>

namespace sl = smlease;

namespace {

constexpr std::size_t kMiB = 1U << 20U;
constexpr std::size_t kBytes = 1024 * kMiB;
constexpr std::size_t kWords = kBytes / sizeof(Word);

using Action = std::function<void()>;

/// The median of five runs after one to warm up. `before` is not timed.
double seconds_of(const Action& work, const Action& before = [] {}) {
  std::array<double, 6> times{};
  for (double& time : times) {
    before();
    const auto start = std::chrono::steady_clock::now();
    work();
    time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  return sl::quantile_in_place(std::span(times).subspan(1), 0.5);
}

void check(cudaError_t status) {
  if (status != cudaSuccess) throw sl::DeviceError(cudaGetErrorString(status));
}

/// Pinned memory, device memory and a stream for each direction, from CUDA itself.
struct Bare {
  Bare() {
    check(cudaMallocHost(&host, kBytes));
    check(cudaMalloc(&device, kBytes));
    for (cudaStream_t& stream : streams) check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  }
  Bare(const Bare&) = delete;
  Bare& operator=(const Bare&) = delete;
  ~Bare() {
    for (cudaStream_t stream : streams) cudaStreamDestroy(stream);
    cudaFree(device);
    cudaFreeHost(host);
  }

  /// Between `rows` runs on the host and packed ones on the device.
  void copy(bool in, std::size_t at_host, std::size_t at_device, std::size_t width, std::size_t rows = 1,
            std::size_t pitch = 0) const {
    char* const h = host + at_host;
    char* const d = device + at_device;
    cudaStream_t stream = streams.at(in ? 0 : 1);
    check(rows == 1 ? cudaMemcpyAsync(in ? d : h, in ? h : d, width, cudaMemcpyDefault, stream)
                    : cudaMemcpy2DAsync(in ? d : h, in ? width : pitch, in ? h : d, in ? pitch : width, width, rows,
                                        cudaMemcpyDefault, stream));
  }
  void wait() const {
    for (cudaStream_t stream : streams) check(cudaStreamSynchronize(stream));
  }

  char* host = nullptr;
  char* device = nullptr;
  std::array<cudaStream_t, 2> streams{};
};

const sl::AnyCodelet nothing{"nothing", {.cpu = [](sl::CpuTask&) {}, .cuda = [](sl::CudaTask&) {}}};

void touch(const sl::Context& context, const auto& handles, sl::Mode mode) {
  for (const sl::Handle& handle : handles)
    context.submit_any(nothing, std::array{sl::Access{handle.data().get(), mode}});
  context.wait();
}

// A square matrix of 256 MiB moves whole or in tiles, for tasks on the GPU and then for one acquire.
void measure_transfers(const sl::Runtime& runtime, const sl::Context& gpu, const Bare& bare, std::span<Word> memory) {
  constexpr std::size_t kSide = 8192;
  constexpr std::size_t kPitch = kSide * sizeof(Word);
  const sl::Context cpu = runtime.context({.cpus = 4});
  const auto matrix = runtime.matrix(memory.data(), kSide, kSide, kSide);
  fmt::print("{:<34}{:>14}{:>14}{:>10}\n", "256 MiB", "smlease GB/s", "bare GB/s", "share");
  for (const std::size_t tile : {kSide, kSide / 4, kSide / 8, kSide / 16}) {
    const auto parts = sl::split(matrix, sl::tiles(tile), sl::tiles(tile));
    const std::size_t width = tile * sizeof(Word);
    for (const bool in : {true, false}) {
      const double ours = seconds_of([&] { touch(in ? gpu : cpu, parts, sl::Mode::read); },
                                     [&] { touch(in ? cpu : gpu, parts, sl::Mode::write); });
      const double theirs = seconds_of([&] {
        if (tile == kSide) bare.copy(in, 0, 0, kSide * kPitch);
        for (std::size_t k = 0; k < parts.size() && tile < kSide; ++k) {
          const std::size_t across = kSide / tile;
          bare.copy(in, k % across * width + k / across * tile * kPitch, k * width * tile, width, tile, kPitch);
        }
        bare.wait();
      });
      const double gigabytes = 1e-9 * static_cast<double>(matrix.bytes());
      fmt::print("{:<34}{:>14.1f}{:>14.1f}{:>9.0f}%\n",
                 fmt::format("tiles of {}, to the {}", tile, in ? "GPU" : "host"), gigabytes / ours, gigabytes / theirs,
                 100 * theirs / ours);
    }
  }
}

// Each pass finds the cap full of the last one's tiles, so every tile is copied in, and a changed one out.
void measure_stream(const sl::Runtime& runtime, const sl::Context& gpu, const Bare& bare, std::span<Word> memory,
                    bool updates) {
  constexpr std::size_t kTiles = 128;
  constexpr std::size_t kTileBytes = kBytes / kTiles;
  const sl::Codelet codelet{"scramble", sl::on_cuda(scramble)};
  const auto tiles = sl::split(runtime.vector(memory), sl::blocks(kTiles));
  const auto samples = sl::split(runtime.vector<Word>(kTiles), sl::blocks(kTiles));
  const double copying = seconds_of([&] {
    for (std::size_t k = 0; k < kTiles; ++k) {
      const std::size_t other = (k + kTiles / 2) % kTiles * kTileBytes;
      bare.copy(true, k * kTileBytes, k * kTileBytes, kTileBytes);
      if (updates) bare.copy(false, other, other, kTileBytes);
    }
    bare.wait();
  });

  for (const int rounds : {16, 512, 2048}) {
    Word expected = sl::acquire(sl::read(tiles[0]))[0];
    const Word first = expected;
    const auto pass = [&] {
      for (std::size_t k = 0; k < kTiles; ++k) {
        gpu.submit(codelet, rounds, sl::read(tiles[k]), sl::write(updates ? tiles[k] : samples[k]));
      }
      gpu.wait();
      expected = scrambled(updates ? expected : first, rounds);
    };
    runtime.gpu_memory().set_cap(2 * kBytes);
    const double computing = seconds_of(pass);
    // Asking for all of the smaller cap drives the tiles out.
    runtime.gpu_memory().set_cap(kBytes / 4);
    touch(gpu, std::array{runtime.vector<std::byte>(kBytes / 4)}, sl::Mode::write);
    const double streaming = seconds_of(pass);
    if (sl::acquire(sl::read(updates ? tiles[0] : samples[0]))[0] != expected) throw sl::Error("a result is wrong");
    fmt::print("{:<34}{:>14.1f}{:>14.1f}{:>10.1f}{:>10.2f}\n",
               fmt::format("{}, {} rounds", updates ? "updated" : "read", rounds), 1e3 * copying, 1e3 * computing,
               1e3 * streaming, streaming / std::max(copying, computing));
  }
  runtime.gpu_memory().set_cap(SIZE_MAX);
}

// Nanoseconds for each empty task, going round the first `used` handles.
double task_cost(const sl::Context& context, std::span<const sl::Vector<Word>> handles, std::size_t used) {
  static const sl::Codelet empty{"empty", sl::on_cpu([](sl::CpuTask&, sl::VectorView<Word>) {}),
                                 sl::on_cuda([](sl::CudaTask&, sl::VectorView<Word>) {})};
  constexpr std::size_t kTasks = 100'000;
  return 1e9 / kTasks * seconds_of([&] {
           for (std::size_t i = 0; i < kTasks; ++i) context.submit(empty, sl::read_write(handles[i % used]));
           context.wait();
         });
}

void measure_scaling(const sl::Runtime& runtime, const sl::Context& context, std::span<Word> memory) {
  for (const bool parts : {false, true}) {
    std::vector<double> costs;
    for (const std::size_t count : {1000, 100'000}) {
      std::vector<sl::Vector<Word>> handles;
      if (parts) {
        const auto all = sl::split(runtime.vector(memory.first(count)), sl::tiles(1));
        handles.assign(all.begin(), all.end());
      }
      while (handles.size() < count) handles.push_back(runtime.vector(memory.subspan(handles.size(), 1)));
      if (count > 1000) costs.push_back(task_cost(context, handles, count));
      costs.push_back(task_cost(context, handles, 1000));
    }
    fmt::print("{:<34}{:>14.0f}{:>14.0f}{:>20.0f}\n",
               fmt::format("{}, {}", parts ? "parts" : "handles", context.name()), costs[0], costs[2], costs[1]);
  }
}

}  // namespace

int main() try {
  const sl::Runtime runtime{{.opencl = 0, .models = ""}};
  std::vector<Word> memory(kWords);
  std::iota(memory.begin(), memory.end(), 1);
  sl::Context gpu;
  if (!runtime.machine().gpus.empty()) {
    fmt::print("{}, {}\n\n", runtime.machine().gpus[0].name, runtime.machine().gpus[0].driver);
    gpu = runtime.context({.name = "GPU", .sms = sl::all});
    const Bare bare;
    fmt::print("{:<34}{:>14}{:>14}{:>10}{:>10}\n", "1 GiB through 256 MiB, ms", "bare copies", "kernels", "smlease",
               "ratio");
    for (const bool updates : {false, true}) measure_stream(runtime, gpu, bare, memory, updates);
    fmt::print("\n");
    measure_transfers(runtime, gpu, bare, memory);
  }
  fmt::print("\n{:<34}{:>14}{:>14}{:>20}\n", "ns a task", "1,000 live", "100,000 live", "100,000 all in use");
  const int cores = std::min(4, static_cast<int>(runtime.machine().cores.size()));
  measure_scaling(runtime, runtime.context({.name = fmt::format("{} cores", cores), .cpus = cores}), memory);
  if (gpu) measure_scaling(runtime, gpu, memory);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
