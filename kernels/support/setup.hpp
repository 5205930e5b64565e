#pragma once

#include <smlease/drivers/opencl/program.hpp>
#include <smlease/kernels/formulas.hpp>
#include <smlease/kernels/workload.hpp>
#include <smlease/smlease.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <string>
#include <type_traits>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::kernels {

using Floats = VectorView<float>;
using ConstFloats = VectorView<const float>;

inline constexpr Devices kEveryDevice{.cpu = true, .cuda = true, .opencl = true};

/// Elements [first, first + size).
struct Part {
  std::size_t first = 0;
  std::size_t size = 0;
};

/// Cuts `total` elements into at most `parts` parts that start at multiples of `granule`.
[[nodiscard]] std::vector<Part> cut(std::size_t total, std::size_t parts, std::size_t granule);

/// A codelet with only the bodies for `devices`. Those that it does not have are null.
template <class... Parameters>
[[nodiscard]] Codelet<Parameters...> codelet_for(
    Devices devices, const std::string& name, void (*cpu)(CpuTask&, Parameters...),
    void (*cuda)(CudaTask&, Parameters...),
    std::type_identity_t<void (*)(OpenClTask&, Parameters...)> opencl = nullptr) {
  return {name, on_cpu(devices.cpu ? cpu : nullptr), on_cuda(devices.cuda ? cuda : nullptr),
          on_opencl(devices.opencl ? opencl : nullptr)};
}

/// The kernels of opencl.cl.
[[nodiscard]] const OpenClProgram& opencl_program();

/// Where a workload makes its data: on the GPU if it runs there, so that large data never cross the bus.
struct DataSetup {
  Runtime& runtime;
  Context& context;
  const WorkloadOptions& options;

  /// `T` is `float` or `Bf16`.
  template <class T = float>
  [[nodiscard]] Vector<T> noise(std::size_t size, Noise values, float scale = 1) const;

  template <class T = float>
  [[nodiscard]] Vector<T> zeros(std::size_t size) const {
    return noise<T>(size, {}, 0);
  }

  template <class T>
  [[nodiscard]] Vector<T> copy_of(const std::vector<T>& values) const {
    const Vector<T> handle = runtime.vector<T>(values.size());
    const auto host = acquire(write(handle));
    std::copy(values.begin(), values.end(), host.begin());
    return handle;
  }
};

[[nodiscard]] inline float to_float(float value) { return value; }
[[nodiscard]] inline float to_float(Bf16 value) { return std::bit_cast<float>(std::uint32_t{value.bits} << 16U); }

}  // namespace smlease::kernels

#pragma GCC visibility pop
