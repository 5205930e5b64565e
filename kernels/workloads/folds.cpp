// The workloads that fold an array into a few numbers: the reduction and the histogram.
#include <smlease/kernels/support/accumulator.hpp>
#include <smlease/kernels/workloads/builtin.hpp>

#include <array>
#include <numeric>
#include <utility>

namespace smlease::kernels {
namespace {

constexpr std::size_t kFoldGranule = 1U << 14U;
constexpr std::size_t kOpenClItemsEach = 64;
constexpr double kMostElements = 1 << 28;  // Beyond it, sums in fp32 would no longer be exact.

OpenClLaunch fold_shape(std::size_t size) {
  return {.global = (size / (kThreads * kOpenClItemsEach) + 1) * kThreads, .local = kThreads};
}

void reduce_cpu(CpuTask& /*task*/, Call call, ConstFloats x, Floats sum) {
  sum[0] += call.step * std::reduce(x.begin(), x.end());
}

void reduce_cuda(CudaTask& task, Call call, ConstFloats x, Floats sum) {
  task.cuda().launch(launches(call.native).reduce(x.data(), x.size(), call.step, sum.data()));
}

void reduce_opencl(OpenClTask& task, Call call, ConstFloats x, Floats sum) {
  task.launch(opencl_program(), "reduce", fold_shape(x.size()), x, x.size(), call.step, sum);
}

void histogram_cpu(CpuTask& /*task*/, Call call, ConstFloats x, Floats bins) {
  std::array<std::uint32_t, kNoiseLevels> counts{};
  for (const float value : x) ++counts[noise_level(value)];
  for (std::size_t bin = 0; bin < kNoiseLevels; ++bin) bins[bin] += call.step * static_cast<float>(counts[bin]);
}

void histogram_cuda(CudaTask& task, Call call, ConstFloats x, Floats bins) {
  task.cuda().launch(launches(call.native).histogram(x.data(), x.size(), call.step, bins.data()));
}

void histogram_opencl(OpenClTask& task, Call call, ConstFloats x, Floats bins) {
  task.launch(opencl_program(), "histogram", fold_shape(x.size()), x, x.size(), call.step, bins);
}

/// Each part of the input has `results` outputs of its own. `tally` folds one value into the reference for them.
template <class Tally>
std::unique_ptr<Workload> make_fold(const DataSetup& data, const Codelet<Call, ConstFloats, Floats>& codelet,
                                    std::size_t results, Tally tally) {
  std::vector<Vector<float>> inputs;
  std::vector<Part> outputs;
  std::vector<double> reference;
  for (const Part& part : cut(data.options.arguments.count("n"), data.options.parts, kFoldGranule)) {
    const Noise noise{.seed = inputs.size()};
    inputs.push_back(data.noise(part.size, noise));
    outputs.push_back({reference.size(), results});
    reference.resize(reference.size() + results);
    for (std::size_t i = 0; i < part.size; ++i) tally(noise(i), &reference[outputs.back().first]);
  }
  const auto add = [codelet, inputs, results](Context& context, const Call& call, const Vector<float>& y) {
    return context.submit(codelet, call, read(inputs[call.first / results]), read_write(y));
  };
  return make_accumulator(data,
                          {std::move(outputs), add, [reference](std::size_t i) { return Expected{reference[i]}; }});
}

WorkloadType fold_type(std::string name, std::string help, decltype(WorkloadType::make) make) {
  return {.name = std::move(name),
          .help = std::move(help),
          .parameters = {Parameter::count("n", 1 << 25, "elements", 1, kMostElements).without_gpu(1 << 21),
                         calls_parameter()},
          .devices = kEveryDevice,
          .bytes = [](const WorkloadOptions& options) { return 4 * options.arguments.number("n"); },
          .make = std::move(make)};
}

}  // namespace

WorkloadType reduction_type() {
  return fold_type("reduction", "sums an array", [](Runtime& runtime, Context& setup, const WorkloadOptions& options) {
    return make_fold({runtime, setup, options},
                     codelet_for(options.devices, "reduction", reduce_cpu, reduce_cuda, reduce_opencl), 1,
                     [](float value, double* sum) { *sum += value; });
  });
}

WorkloadType histogram_type() {
  return fold_type("histogram", "counts an array into 256 bins, with atomics",
                   [](Runtime& runtime, Context& setup, const WorkloadOptions& options) {
                     return make_fold(
                         {runtime, setup, options},
                         codelet_for(options.devices, "histogram", histogram_cpu, histogram_cuda, histogram_opencl),
                         kNoiseLevels, [](float value, double* bins) { ++bins[noise_level(value)]; });
                   });
}

}  // namespace smlease::kernels
