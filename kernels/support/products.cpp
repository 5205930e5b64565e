#include <smlease/kernels/support/products.hpp>

#include <fmt/core.h>
#include <Eigen/Core>

#include <cmath>

namespace smlease::kernels {
namespace {

Eigen::Map<const Eigen::MatrixXf> input(const float* data, std::size_t rows, std::size_t columns) {
  return {data, static_cast<Eigen::Index>(rows), static_cast<Eigen::Index>(columns)};
}

Eigen::Map<Eigen::MatrixXf> output(float* data, std::size_t rows, std::size_t columns) {
  return {data, static_cast<Eigen::Index>(rows), static_cast<Eigen::Index>(columns)};
}

}  // namespace

void host_accumulate(GemmShape shape, float step, const float* a, const float* b, float* c) {
  output(c, shape.m, shape.n).noalias() += step * input(a, shape.m, shape.k) * input(b, shape.n, shape.k).transpose();
}

void host_layer(std::size_t width, std::size_t columns, float scale, const float* w, const float* x, float* y) {
  output(y, width, columns).noalias() = scale * input(w, width, width).transpose() * input(x, width, columns);
}

Parameter precision_parameter() {
  return Parameter::choice("precision", {"bf16", "tf32", "fp32"}, "on a GPU; CPU cores use fp32");
}

Precision precision_of(const WorkloadOptions& options) {
  const std::string& name = options.arguments.text("precision");
  if (options.devices != Devices{.cuda = true} || name == "fp32") return Precision::fp32;
  return name == "bf16" ? Precision::bf16 : Precision::tf32;
}

double rounding_of(Precision precision) {
  // For fp32, with room for the errors that long sums and many calls gather.
  return precision == Precision::bf16 ? 0x1p-8 : precision == Precision::tf32 ? 0x1p-10 : 0x1p-12;
}

template <class T>
std::optional<std::string> freivalds_fault(const Vector<T>& matrix, std::span<const float> expected, double level,
                                           double element, double tolerance) {
  const auto host = acquire(read(matrix));
  const std::size_t rows = expected.size();
  const std::size_t columns = host.size() / rows;
  const std::vector<float> sums = signed_row_sums(rows, columns, [&](std::size_t i) { return to_float(host[i]); });
  double squares = 0;
  for (const double value : expected) squares += value * value;
  // One more sum of the usual size keeps a few that are all small by chance from making the bound too tight.
  const double usual =
      std::sqrt((squares + element * element * static_cast<double>(columns)) / static_cast<double>(rows + 1));
  for (std::size_t row = 0; row < rows; ++row) {
    if (std::abs(sums[row] / level - expected[row]) <= tolerance * usual) continue;
    return fmt::format("the checksum of row {} is {}, and should be {}", row, sums[row], level * expected[row]);
  }
  return std::nullopt;
}

template std::optional<std::string> freivalds_fault(const Vector<float>&, std::span<const float>, double, double,
                                                    double);
template std::optional<std::string> freivalds_fault(const Vector<Bf16>&, std::span<const float>, double, double,
                                                    double);

}  // namespace smlease::kernels
