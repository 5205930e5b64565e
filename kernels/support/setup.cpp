#include <smlease/kernels/support/setup.hpp>

#include <smlease/kernels/cuda/launches.hpp>

#include <fmt/core.h>

#include <type_traits>

namespace smlease::kernels {
namespace {

constexpr const char* kOpenClSource =
#include "opencl.cl.inc"
    ;

template <class T>
void fill_cpu(CpuTask& /*task*/, Noise noise, float scale, VectorView<T> data) {
  for (std::size_t i = 0; i < data.size(); ++i) {
    if constexpr (std::is_same_v<T, Bf16>) {
      data[i].bits = std::bit_cast<std::uint32_t>(scale * noise(i)) >> 16U;
    } else {
      data[i] = scale * noise(i);
    }
  }
}

template <class T>
void fill_cuda(CudaTask& task, Noise noise, float scale, VectorView<T> data) {
  if constexpr (std::is_same_v<T, Bf16>) {
    task.cuda().launch(launches(true).fill_bf16(noise, scale, data.data(), data.size()));
  } else {
    task.cuda().launch(launches(true).fill(noise, scale, data.data(), data.size()));
  }
}

}  // namespace

std::vector<Part> cut(std::size_t total, std::size_t parts, std::size_t granule) {
  const std::size_t size = (total + parts * granule - 1) / (parts * granule) * granule;
  std::vector<Part> all;
  for (std::size_t first = 0; first < total; first += size) all.push_back({first, std::min(size, total - first)});
  return all;
}

const OpenClProgram& opencl_program() {
  static const OpenClProgram program(
      kOpenClSource, fmt::format("-DTHREADS={} -DLEVELS={} -DCHAINS={} -DDECAY={:a}f", kThreads, kNoiseLevels,
                                 Chains::kCount, Chains::kDecay));
  return program;
}

template <class T>
Vector<T> DataSetup::noise(std::size_t size, Noise values, float scale) const {
  const auto fill =
      codelet_for({.cpu = !options.devices.cuda, .cuda = options.devices.cuda}, "fill", fill_cpu<T>, fill_cuda<T>);
  const Vector<T> handle = runtime.vector<T>(size);
  context.submit(fill, values, scale, write(handle));
  return handle;
}

template Vector<float> DataSetup::noise(std::size_t, Noise, float) const;
template Vector<Bf16> DataSetup::noise(std::size_t, Noise, float) const;

}  // namespace smlease::kernels
