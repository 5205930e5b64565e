// The workloads that pass once over dense data: axpy and the stencil.
#include <smlease/kernels/operations.hpp>
#include <smlease/kernels/support/accumulator.hpp>
#include <smlease/kernels/workloads/builtin.hpp>

#include <cmath>

namespace smlease::kernels {
namespace {

constexpr Noise kInput{.seed = 1};
constexpr std::size_t kAxpyGranule = 1U << 14U;

void axpy_cpu(CpuTask& /*task*/, Call call, ConstFloats x, Floats y) {
  for (std::size_t i = 0; i < y.size(); ++i) y[i] += call.step * x[call.first + i];
}

void axpy_cuda(CudaTask& task, Call call, ConstFloats x, Floats y) {
  task.cuda().launch(launches(call.native).axpy(x.data(), call.into(y)));
}

void axpy_opencl(OpenClTask& task, Call call, ConstFloats x, Floats y) {
  task.launch(opencl_program(), "axpy", {.global = y.size()}, x, call.first, call.step, y);
}

std::unique_ptr<Workload> make_axpy(Runtime& runtime, Context& setup, const WorkloadOptions& options) {
  const DataSetup data{runtime, setup, options};
  const std::size_t n = options.arguments.count("n");
  const auto axpy = codelet_for(options.devices, "axpy", axpy_cpu, axpy_cuda, axpy_opencl);
  const auto add = [axpy, x = data.noise(n, kInput)](Context& context, const Call& call, const Vector<float>& y) {
    return context.submit(axpy, call, read(x), read_write(y));
  };
  return make_accumulator(
      data, {cut(n, options.parts, kAxpyGranule), add, [](std::size_t i) { return Expected{kInput(i)}; }});
}

void stencil_cpu(CpuTask& /*task*/, Call call, std::size_t n, ConstFloats grid, Floats y) {
  const auto cell = [&](std::size_t i) { return grid[i]; };
  for (std::size_t row = 0; row < y.size() / n; ++row) {
    for (std::size_t column = 0; column < n; ++column) {
      y[row * n + column] += call.step * laplacian(cell, n, call.first / n + row, column);
    }
  }
}

void stencil_cuda(CudaTask& task, Call call, std::size_t n, ConstFloats grid, Floats y) {
  task.cuda().launch(launches(call.native).stencil(grid.data(), n, call.into(y)));
}

void stencil_opencl(OpenClTask& task, Call call, std::size_t n, ConstFloats grid, Floats y) {
  task.launch(opencl_program(), "stencil", {.global = y.size()}, n, grid, call.first, call.step, y);
}

std::unique_ptr<Workload> make_stencil(Runtime& runtime, Context& setup, const WorkloadOptions& options) {
  const DataSetup data{runtime, setup, options};
  const std::size_t n = options.arguments.count("n");
  const auto stencil = codelet_for(options.devices, "stencil", stencil_cpu, stencil_cuda, stencil_opencl);
  const auto add = [stencil, n, grid = data.noise(n * n, kInput)](Context& context, const Call& call,
                                                                  const Vector<float>& y) {
    return context.submit(stencil, call, n, read(grid), read_write(y));
  };
  const auto expected = [n](std::size_t i) { return Expected{laplacian(kInput, n, i / n, i % n)}; };
  return make_accumulator(data, {cut(n * n, options.parts, n), add, expected});
}

}  // namespace

Task axpy(const Context& context, float a, const Vector<float>& x, const Vector<float>& y, const TaskOptions& options) {
  if (x.size() != y.size()) throw UsageError("axpy needs x and y of one size");
  static const auto codelet = codelet_for(kEveryDevice, "axpy", axpy_cpu, axpy_cuda, axpy_opencl);
  return context.submit(options, codelet, Call{.step = a}, read(x), read_write(y));
}

WorkloadType axpy_type() {
  return {.name = "axpy",
          .help = "y += a x in fp32, bound by memory",
          .parameters = {Parameter::count("n", 1 << 25, "elements", 1, 0x1p40).without_gpu(1 << 21), calls_parameter()},
          .devices = kEveryDevice,
          .bytes = [](const WorkloadOptions& options) { return 8 * options.arguments.number("n"); },
          .make = make_axpy};
}

WorkloadType stencil_type() {
  return {.name = "stencil",
          .help = "applies the five-point Laplacian to a square grid",
          .parameters = {Parameter::count("n", 4096, "cells along a side", 1, 1 << 20).without_gpu(1024),
                         calls_parameter()},
          .devices = kEveryDevice,
          .bytes = [](const WorkloadOptions& options) { return 8 * std::pow(options.arguments.number("n"), 2); },
          .make = make_stencil};
}

}  // namespace smlease::kernels
