#include <smlease/kernels/support/accumulator.hpp>
#include <smlease/kernels/support/products.hpp>

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <tuple>

namespace smlease::kernels {
namespace {

using ::testing::HasSubstr;
using ::testing::Optional;

struct Case {
  std::string workload;
  Arguments arguments;
};

/// Sizes that fill no tile or block evenly, and the smallest that there are.
const Case kCases[] = {
    {"axpy", {{{"n", 100'003.0}}}},
    {"axpy", {{{"n", 1.0}}}},
    {"gemm", {{{"n", 131.0}, {"m", 257.0}, {"k", 37.0}}}},
    {"gemm", {{{"n", 260.0}}}},
    {"gemm", {{{"n", 1.0}}}},
    {"chain", {{{"n", 96.0}, {"calls", 5.0}}}},
    {"blas_gemm", {{{"n", 200.0}, {"k", 72.0}}}},
    {"blas_gemm", {{{"n", 33.0}, {"precision", "tf32"}}}},
    {"blas_gemm", {{{"n", 1.0}, {"precision", "fp32"}}}},
    {"mlp", {{{"layers", 5.0}, {"width", 136.0}, {"rows", 21.0}}}},
    {"mlp", {{{"layers", 2.0}, {"width", 64.0}, {"rows", 16.0}, {"precision", "fp32"}}}},
    {"mlp", {{{"layers", 1.0}, {"width", 1.0}, {"rows", 1.0}}}},
    {"stencil", {{{"n", 301.0}}}},
    {"stencil", {{{"n", 1.0}}}},
    {"kokkos", {{{"n", 301.0}}}},
    {"cholesky", {{{"n", 150.0}, {"tile", 32.0}}}},
    {"cholesky", {{{"n", 1.0}}}},
    {"spmv", {{{"n", 5001.0}}}},
    {"cg", {{{"n", 23.0}, {"iterations", 5.0}}}},
    {"cg", {{{"n", 1.0}, {"iterations", 3.0}}}},
    {"reduction", {{{"n", 100'003.0}}}},
    {"histogram", {{{"n", 100'003.0}}}},
    {"arithmetic", {{{"blocks", 5.0}, {"block_us", 100.0}}}},
    {"arithmetic", {{{"blocks", 3.0}, {"yields", "false"}}}},
    {"bandwidth", {{{"mebibytes", 1.0}}}},
    {"l2", {{{"mebibytes", 1.0}}}},
};

class EveryWorkload : public ::testing::TestWithParam<Devices> {};

TEST_P(EveryWorkload, ComputesWhatItsReferenceDoesInRunAfterRun) {
  const Devices devices = GetParam();
  Runtime runtime;
  if (devices.cuda && runtime.machine().gpus.empty()) GTEST_SKIP() << "no GPU";
  if (devices.opencl && runtime.machine().opencl.empty()) GTEST_SKIP() << "no OpenCL device";
  ContextOptions lease{.cpus = all};
  if (devices.cuda) lease.sms = runtime.machine().gpus[0].groups.at(0);
  if (devices.opencl) lease.opencl = 1;
  Context context = runtime.context(lease);

  const std::vector<WorkloadType> types = builtin_workloads();
  for (const Case& entry : kCases) {
    SCOPED_TRACE(entry.workload + " " + entry.arguments.to_string());
    const auto found = std::ranges::find(types, entry.workload, &WorkloadType::name);
    ASSERT_TRUE(found != types.end() || entry.workload == "kokkos");
    if (found == types.end() || (found->devices & devices) != devices) continue;
    const WorkloadType& type = *found;
    const WorkloadOptions options{entry.arguments.completed(type.parameters, false), devices, devices.cpu ? 3U : 1U};
    const auto workload = type.make(runtime, context, options);
    for (int requests = 1; requests <= 4; ++requests) {
      for (int i = 0; i < requests; ++i) static_cast<void>(workload->submit(context, requests % 2 == 0));
      context.wait();
      EXPECT_EQ(workload->fault(), std::nullopt);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, EveryWorkload,
                         ::testing::Values(Devices{.cpu = true}, Devices{.opencl = true}, Devices{.cuda = true},
                                           Devices{.cpu = true, .opencl = true}, Devices{.cpu = true, .cuda = true}),
                         [](const auto& info) {
                           return std::string(info.param.cpu ? "Cpu" : "") + (info.param.cuda ? "Cuda" : "") +
                                  (info.param.opencl ? "OpenCl" : "");
                         });

class Checks : public ::testing::Test {
 protected:
  /// A workload of ones, whose calls run a block of 32 elements as often as `times(call)` says.
  std::unique_ptr<Workload> unreliable(const std::function<int(int)>& times) {
    const Codelet add{"add", on_cpu([](CpuTask&, float step, int block_times, Floats y) {
                        for (std::size_t i = 0; i < y.size(); ++i) y[i] += i / 32 == 1000 ? step * block_times : step;
                      })};
    const auto submit = [add, times, calls = 0](Context& context, const Call& call, const Vector<float>& y) mutable {
      return context.submit(add, call.step, times(calls++), read_write(y));
    };
    return make_accumulator(bench_, {{{0, 200'000}}, submit, [](std::size_t) { return Expected{1}; }});
  }

  std::optional<std::string> run(Workload& workload, int requests) {
    for (int i = 0; i < requests; ++i) static_cast<void>(workload.submit(context_, false));
    return workload.fault();
  }

  Runtime runtime_{{.gpus = 0, .opencl = 0}};
  Context context_ = runtime_.context({.cpus = 1});
  WorkloadOptions options_{.arguments = {{{"calls", 1.0}}}, .devices = {.cpu = true}};
  DataSetup bench_{runtime_, context_, options_};
};

TEST_F(Checks, FindOneBlockThatWasLostOrDoubledLongAgo) {
  EXPECT_EQ(run(*unreliable([](int) { return 1; }), 50), std::nullopt);
  for (const int times : {0, 2}) {
    EXPECT_THAT(run(*unreliable([=](int call) { return call == 7 ? times : 1; }), 50),
                Optional(HasSubstr("element 320")));
  }
}

TEST_F(Checks, FindABlockThatStoppedRunningAfterAGoodRun) {
  const auto workload = unreliable([](int call) { return call < 10 ? 1 : 0; });
  EXPECT_EQ(run(*workload, 10), std::nullopt);
  EXPECT_NE(run(*workload, 10), std::nullopt);
}

TEST_F(Checks, FindOneMissingTileOrNanInAProductAtTheLoosestTolerance) {
  constexpr std::size_t kSide = 512;
  const Noise noise{.seed = 3};
  const std::vector<float> checksums = signed_row_sums(kSide, kSide, noise);
  const Vector<float> matrix = bench_.noise(kSide * kSide, noise);
  const auto fault = [&](double level) { return freivalds_fault(matrix, checksums, level, 0.58, 0.14); };
  EXPECT_EQ(fault(1), std::nullopt);
  EXPECT_NE(fault(2), std::nullopt);

  acquire(read_write(matrix))[77] = std::nanf("");
  EXPECT_THAT(fault(1), Optional(HasSubstr("row 77")));
  {
    const auto host = acquire(read_write(matrix));
    host[77] = noise(77);
    for (std::size_t column = 64; column < 128; ++column) std::fill_n(&host[column * kSide + 128], 64, 0);
  }
  EXPECT_NE(fault(1), std::nullopt);
}

}  // namespace
}  // namespace smlease::kernels
