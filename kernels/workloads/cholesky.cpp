#include <smlease/kernels/cholesky/factorization.hpp>
#include <smlease/kernels/cholesky/problem.hpp>
#include <smlease/kernels/workloads/builtin.hpp>
#include <smlease/smlease.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace smlease::kernels {
namespace {

constexpr std::size_t kSquaresOnGpu = 4;
constexpr double kMostTilesAlongASide = 256;

Kinds kinds_of(Devices devices) {
  return (devices.cpu ? bit(DeviceKind::cpu) : 0) | (devices.cuda ? bit(DeviceKind::cuda) : 0);
}

class Cholesky final : public Workload {
 public:
  Cholesky(const Runtime& runtime, const WorkloadOptions& options)
      : problem_(runtime, options.arguments.count("n"),
                 {.width = options.arguments.count("tile"), .squares = options.devices.cpu ? 1 : kSquaresOnGpu},
                 kinds_of(options.devices)),
        factorization_(runtime, problem_.matrix(),
                       {.invert = !options.devices.cpu, .kinds = kinds_of(options.devices)}) {}

  Request submit(Context& context, bool /*native*/) override {
    context_ = context;
    problem_.fill(context);
    return {factorization_.submit(context)};
  }

  std::optional<std::string> fault() override {
    const double residual = problem_.residual(std::exchange(context_, {}));
    if (residual < cholesky::Problem::kTolerance) return std::nullopt;
    return fmt::format("the factor's relative residual is {:.3g}", residual);
  }

 private:
  cholesky::Problem problem_;
  cholesky::Factorization factorization_;
  Context context_;  ///< Of the current run, in which the check computes.
};

double cholesky_bytes(const WorkloadOptions& options) {
  const double n = options.arguments.number("n");
  const double tile = std::min(n, options.arguments.number("tile"));
  if (n / tile > kMostTilesAlongASide) {
    throw UsageError(fmt::format("n may be at most {} times tile; choose larger tiles", kMostTilesAlongASide));
  }
  return sizeof(double) * n * (n / 2 + 2 * tile);
}

}  // namespace

WorkloadType cholesky_type() {
  return {.name = "cholesky",
          .help = "makes a dense matrix and factors it in fp64, as a graph of tasks on tiles",
          .parameters = {Parameter::count("n", 8192, "rows").without_gpu(512),
                         Parameter::count("tile", 1024, "columns of a tile").without_gpu(128)},
          .devices = {.cpu = true, .cuda = true},
          .library = true,
          .bytes = cholesky_bytes,
          .make = [](Runtime& runtime, Context& /*setup*/, const WorkloadOptions& options) {
            return std::make_unique<Cholesky>(runtime, options);
          }};
}

}  // namespace smlease::kernels
