#pragma once

#include <smlease/kernels/cuda/launches.hpp>
#include <smlease/kernels/support/setup.hpp>

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

namespace smlease::kernels {

/// What one task adds to: the output from element `first` on, `step` times the result.
struct Call {
  std::size_t first = 0;
  float step = 0;
  bool native = false;

  [[nodiscard]] Sink into(Floats y) const { return {y.data(), first, y.size(), step}; }
};

struct Expected {
  double value = 0;
  double slack = 0;  ///< How far rounding may move it.
};

/// A workload whose tasks add a multiple of a fixed result to parts of an output. See `CheckScale`.
struct Accumulation {
  std::vector<Part> parts{};
  std::function<Task(Context&, const Call&, const Vector<float>& part)> add{};
  std::function<Expected(std::size_t element)> expected{};
};

/// The parameter that all such workloads have.
[[nodiscard]] Parameter calls_parameter(double fallback = 1);

[[nodiscard]] std::unique_ptr<Workload> make_accumulator(const DataSetup& data, Accumulation accumulation);

}  // namespace smlease::kernels
