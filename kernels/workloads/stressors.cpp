// The workloads that press on one resource: arithmetic units, memory bandwidth or the L2 cache.
#include <smlease/kernels/support/accumulator.hpp>
#include <smlease/kernels/workloads/builtin.hpp>

#include <cmath>
#include <utility>

namespace smlease::kernels {
namespace {

constexpr Noise kStressorInput{.seed = 1};
constexpr double kRoundMicroseconds = 0.17;  // On an H100, with four blocks on an SM.
constexpr double kChainRounding = 2e-4;

struct Effort {
  std::uint32_t rounds = 0;
  bool yields = false;
};

void arithmetic_cpu(CpuTask& /*task*/, Call call, Effort effort, ConstFloats x, Floats y) {
  for (std::size_t i = 0; i < y.size(); ++i) {
    const float input = x[call.first + i];
    Chains chains;
    for (std::uint32_t round = 0; round < effort.rounds; ++round) chains.advance(input);
    y[i] += call.step * chains.sum();
  }
}

void arithmetic_cuda(CudaTask& task, Call call, Effort effort, ConstFloats x, Floats y) {
  task.cuda().launch(launches(call.native).arithmetic(x.data(), effort.rounds, effort.yields, call.into(y)));
}

void arithmetic_opencl(OpenClTask& task, Call call, Effort effort, ConstFloats x, Floats y) {
  task.launch(opencl_program(), "arithmetic", {.global = y.size()}, effort.rounds, x, call.first, call.step, y);
}

std::unique_ptr<Workload> make_arithmetic(Runtime& runtime, Context& setup, const WorkloadOptions& options) {
  const DataSetup data{runtime, setup, options};
  const std::size_t n = options.arguments.count("blocks") * kThreads;
  const Effort effort{static_cast<std::uint32_t>(std::ceil(options.arguments.number("block_us") / kRoundMicroseconds)),
                      options.arguments.text("yields") == "true"};
  const auto arithmetic =
      codelet_for(options.devices, "arithmetic", arithmetic_cpu, arithmetic_cuda, arithmetic_opencl);
  const auto add = [arithmetic, effort, x = data.noise(n, kStressorInput)](Context& context, const Call& call,
                                                                           const Vector<float>& y) {
    return context.submit(arithmetic, call, effort, read(x), read_write(y));
  };
  // The rounds sum to a geometric series.
  const auto expected = [left = std::pow(double{Chains::kDecay}, effort.rounds)](std::size_t i) {
    const double starts = left * Chains::kCount * (Chains::kCount - 1) / 2;
    const double inputs = Chains::kCount * kStressorInput(i) * (1 - left) / (1 - Chains::kDecay);
    return Expected{starts + inputs, kChainRounding * (starts + std::abs(inputs))};
  };
  return make_accumulator(data, {cut(n, options.parts, kThreads), add, expected});
}

void gather_cpu(CpuTask& /*task*/, Call call, std::uint32_t reads, ConstFloats x, Floats y) {
  const auto source = [&](std::size_t i) { return x[i]; };
  for (std::size_t i = 0; i < y.size(); ++i) y[i] += call.step * gather(source, x.size(), reads, call.first + i);
}

void gather_cuda(CudaTask& task, Call call, std::uint32_t reads, ConstFloats x, Floats y) {
  task.cuda().launch(launches(call.native).gather(x.data(), x.size(), reads, call.into(y)));
}

void gather_opencl(OpenClTask& task, Call call, std::uint32_t reads, ConstFloats x, Floats y) {
  task.launch(opencl_program(), "gather", {.global = y.size()}, x.size(), reads, x, call.first, call.step, y);
}

/// Each output sums `reads` elements, and each element is read `passes` times.
WorkloadType gather_type(const std::string& name, std::string help, Parameter size, std::uint32_t reads,
                         std::size_t passes) {
  const auto make = [=](Runtime& runtime, Context& setup, const WorkloadOptions& options) {
    const DataSetup data{runtime, setup, options};
    const std::size_t n = (options.arguments.count("mebibytes") << 20U) / sizeof(float);
    const auto codelet = codelet_for(options.devices, name, gather_cpu, gather_cuda, gather_opencl);
    const auto add = [codelet, reads, x = data.noise(n, kStressorInput)](Context& context, const Call& call,
                                                                         const Vector<float>& y) {
      return context.submit(codelet, call, reads, read(x), read_write(y));
    };
    const auto expected = [=](std::size_t i) { return Expected{gather(kStressorInput, n, reads, i)}; };
    return make_accumulator(data, {cut(n / reads * passes, options.parts, kThreads), add, expected});
  };
  return {.name = name,
          .help = std::move(help),
          .parameters = {std::move(size), calls_parameter()},
          .devices = kEveryDevice,
          .bytes =
              [=](const WorkloadOptions& options) {
                return 0x1p20 * options.arguments.number("mebibytes") * (1 + static_cast<double>(passes) / reads);
              },
          .make = make};
}

}  // namespace

WorkloadType arithmetic_type() {
  return {.name = "arithmetic",
          .help = "a stressor: fp32 multiply-adds in registers",
          .parameters = {Parameter::number("block_us", 10, "how long a block lasts on a full H100", 0.1, 1e6),
                         Parameter::count("blocks", 52'800, "in a kernel").without_gpu(64),
                         Parameter::choice("yields", {"true", "false"}, "whether blocks have yield points, 2 us apart"),
                         calls_parameter()},
          .devices = kEveryDevice,
          .bytes = [](const WorkloadOptions& options) { return 8 * kThreads * options.arguments.number("blocks"); },
          .make = make_arithmetic};
}

WorkloadType bandwidth_type() {
  return gather_type("bandwidth", "a stressor: reads a buffer too large for any cache",
                     Parameter::count("mebibytes", 1024, "of the buffer").without_gpu(64), 8, 1);
}

WorkloadType l2_type() {
  return gather_type("l2", "a stressor: reads a buffer that fits the L2 cache 32 times over",
                     Parameter::count("mebibytes", 16, "of the buffer").without_gpu(1), 64, 32);
}

}  // namespace smlease::kernels
