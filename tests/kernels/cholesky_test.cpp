#include <smlease/kernels/cholesky/factorization.hpp>
#include <smlease/kernels/cholesky/problem.hpp>
#include <smlease/smlease.hpp>

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <vector>

namespace smlease::cholesky {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr double kUntouched = -7;

/// The lower triangle of the matrix min(i, j) + 1, whose factor is all ones, with one row of padding.
std::vector<double> staircase(std::size_t size) {
  std::vector<double> a((size + 1) * size, kUntouched);
  for (std::size_t j = 0; j < size; ++j) std::fill_n(&a[j + j * (size + 1)], size - j, static_cast<double>(j + 1));
  return a;
}

/// On the cores, or with a true parameter on the GPU.
class Cholesky : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (GetParam() && runtime_.machine().gpus.empty()) GTEST_SKIP() << "no GPU";
    context_ = GetParam() ? runtime_.context({.sms = 16}) : runtime_.context({.cpus = all});
  }

  void factor(std::vector<double>& a, std::size_t size, Tiling tiling) {
    const Factorization factorization(runtime_, TiledMatrix(runtime_, size, tiling, a.data(), size + 1));
    factorization.submit(context_);
    factorization.check();
  }

  Runtime runtime_{{.gpus = GetParam() ? std::nullopt : std::optional(0), .opencl = 0, .models = ""}};
  Context context_;
};

TEST_P(Cholesky, EveryTilingGivesASmallResidual) {
  using Shape = std::tuple<std::size_t, Tiling>;
  for (const auto& [size, tiling] : {Shape{1, {}}, Shape{7, {1, 1}}, Shape{96, {32, 1}}, Shape{301, {32, 3}},
                                     Shape{301, {50, 100}}, Shape{65, {64, 2}}, Shape{500, {333, 1}}}) {
    const Problem problem(runtime_, size, tiling);
    for (const bool invert : {false, true}) {
      problem.fill(context_);
      EXPECT_GT(problem.residual(context_), 0.1) << "before factoring " << size;
      Factorization(runtime_, problem.matrix(), {.invert = invert}).submit(context_).wait();
      EXPECT_LT(problem.residual(context_), Problem::kTolerance)
          << size << " in tiles of " << tiling.width << ", " << invert;
    }
  }
}

TEST_P(Cholesky, TheFactorReplacesTheLowerTriangleOfTheCallersMatrixAndNothingElse) {
  constexpr std::size_t kSize = 150;
  std::vector<double> a = staircase(kSize);
  std::vector<double> expected = a;
  std::ranges::replace_if(expected, [](double x) { return x != kUntouched; }, 1.0);
  factor(a, kSize, {32, 2});
  EXPECT_THAT(a, testing::Pointwise(testing::DoubleNear(1e-12), expected));
}

// A covariance matrix whose condition number is about 10^13. Inverses would leave errors of about 10^-11.
TEST_P(Cholesky, TheResidualDoesNotGrowWithTheConditionNumber) {
  constexpr std::size_t kSize = 400;
  const auto covariance = [](std::size_t i, std::size_t j) {
    return std::exp(-std::pow(static_cast<double>(i - j) / 100, 2)) + (i == j ? 1e-11 : 0);
  };
  std::vector<double> a((kSize + 1) * kSize, std::nan(""));
  const auto at = [&](std::size_t i, std::size_t j) -> double& { return a[i + j * (kSize + 1)]; };
  for (std::size_t j = 0; j < kSize; ++j) {
    for (std::size_t i = j; i < kSize; ++i) at(i, j) = covariance(i, j);
  }
  factor(a, kSize, {290, 2});
  for (std::size_t j = 0; j < kSize; ++j) {
    for (std::size_t i = j; i < kSize; ++i) {
      double product = 0;
      for (std::size_t k = 0; k <= j; ++k) product += at(i, k) * at(j, k);
      ASSERT_NEAR(product, covariance(i, j), 1e-14) << i << ", " << j;
    }
  }
}

TEST_P(Cholesky, AMatrixThatIsNotPositiveDefiniteIsReported) {
  for (const double bad : {-1.0, std::nan("")}) {
    std::vector<double> a = staircase(100);
    a[40 + 40 * 101] = bad;
    EXPECT_THAT([&] { factor(a, 100, {32, 1}); }, ThrowsMessage<UsageError>(HasSubstr("first 64 rows"))) << bad;
  }
}

TEST_P(Cholesky, TheDiagonalCanBeFactoredInAnotherContext) {
  const Context side = GetParam() ? runtime_.context({.sms = 8}) : context_.context({.cpus = 1});
  const Problem problem(runtime_, 200, {32, 2});
  problem.fill(context_);
  Factorization(runtime_, problem.matrix()).submit(context_, side).wait();
  EXPECT_LT(problem.residual(context_), Problem::kTolerance);
  side.wait();
  EXPECT_GE(side.stats().finished, problem.matrix().columns());
}

INSTANTIATE_TEST_SUITE_P(On, Cholesky, testing::Bool(), [](const auto& info) { return info.param ? "gpu" : "cpu"; });

TEST(Factorization, RunsOnlyOnTheKindsOfWorkerThatItWasGiven) {
  const Runtime runtime({.gpus = 0, .opencl = 0});
  const Context cores = runtime.context({.cpus = 1});
  EXPECT_THROW(Problem(runtime, 8, {}, bit(DeviceKind::cuda)).fill(cores), UsageError);
  EXPECT_THROW(Factorization(runtime, TiledMatrix(runtime, 8, {}), {.kinds = bit(DeviceKind::cuda)}).submit(cores),
               UsageError);
}

TEST(TiledMatrix, RefusesShapesThatMakeNoSense) {
  const Runtime runtime({.gpus = 0, .opencl = 0});
  double element = 0;
  EXPECT_THROW(TiledMatrix(runtime, 8, {.width = 0}), UsageError);
  EXPECT_THROW(TiledMatrix(runtime, 8, {.squares = 0}), UsageError);
  EXPECT_THROW(TiledMatrix(runtime, 8, {.width = 2}, &element, 7), UsageError);
  EXPECT_THROW(Problem(runtime, 0, {}), UsageError);
}

}  // namespace
}  // namespace smlease::cholesky
