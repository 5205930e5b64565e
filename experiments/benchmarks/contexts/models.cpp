// How well the models that a run leaves behind predict lease sizes that it never had.
#include "parts.hpp"

#include <smlease/contexts/models/model.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <random>

namespace bench {
namespace {

struct Case {
  std::string workload;
  sl::Arguments arguments;
  int step = 1;  ///< Of the sizes that it can use.
};

}  // namespace

void models() {
  const std::vector<Case> cases{{"gemm", {{{"n", 2048.0}, {"k", 256.0}}}},
                                {"chain", {{{"n", 768.0}, {"k", 1024.0}, {"calls", 1.0}}}},
                                {"axpy", {}},
                                {"stencil", {}},
                                {"spmv", {}},
                                {"arithmetic", {{{"blocks", 1500.0}, {"block_us", 100.0}}}},
                                {"blas_gemm", {{{"n", 2048.0}}}, 8}};
  const std::vector seen{8, 32, 64, 128};
  const std::vector unseen{12, 16, 21, 24, 40, 45, 48, 56, 72, 77, 80, 96, 104, 111, 120};
  const auto folder = std::filesystem::temp_directory_path() / fmt::format("smlease-{:x}", std::random_device()());

  // Sizes are learned independently of each other, so one run gives the curves' inputs and the truth.
  {
    sl::Runtime runtime = fresh_runtime({.models = folder});
    for (const Case& each : cases) {
      const auto workload = make_workload(runtime, each.workload, each.arguments);
      sl::Context context = runtime.context({.sms = 8});
      for (const std::vector<int>& sizes : {seen, unseen}) {
        for (const int sms : sizes) {
          if (sms % each.step != 0) continue;
          context.resize({.sms = sl::SmSet::range(0, sms)}).wait();
          submit(*workload, context, 20);
          context.wait();
        }
      }
      verify(*workload);
    }
  }
  const auto saved = sl::load_models(folder);
  std::filesystem::remove_all(folder);

  fmt::print("learned on {} SMs; error in % on others\n{:<24} {:>7} {:>7}\n", fmt::join(seen, ", "), "", "median",
             "worst");
  std::vector<double> all;
  for (const sl::Model& model : saved) {
    if (model.measurements.size() <= seen.size()) continue;
    std::vector<sl::Measurement> known = model.measurements;
    std::erase_if(known, [&](const sl::Measurement& point) { return std::ranges::count(seen, point.sms) == 0; });
    const sl::ScalingCurve curve(known);
    std::vector<double> errors;
    for (const sl::Measurement& point : model.measurements) {
      if (std::ranges::count(seen, point.sms) == 0)
        errors.push_back(100 * std::abs(curve.seconds(point.sms) / point.seconds - 1));
    }
    fmt::print("{:<12} {:>11} {:>7.1f} {:>7.1f}\n", model.codelet, model.bytes, median(errors),
               std::ranges::max(errors));
    all.insert(all.end(), errors.begin(), errors.end());
  }
  fmt::print("{:<24} {:>7.1f} {:>7.1f}\n", "all", median(all), std::ranges::max(all));
}

}  // namespace bench
