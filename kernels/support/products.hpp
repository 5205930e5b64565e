// Matrix products on the host, and the check that large ones get.
#pragma once

#include <smlease/kernels/cuda/libraries.hpp>
#include <smlease/kernels/support/setup.hpp>

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::kernels {

/// As `blas_accumulate` and `blas_layer`, on the calling core.
void host_accumulate(GemmShape shape, float step, const float* a, const float* b, float* c);
void host_layer(std::size_t width, std::size_t columns, float scale, const float* w, const float* x, float* y);

[[nodiscard]] Parameter precision_parameter();

/// That parameter's value if the workload runs on a GPU alone, and otherwise fp32.
[[nodiscard]] Precision precision_of(const WorkloadOptions& options);

[[nodiscard]] inline double bytes_of(Precision precision) { return precision == Precision::bf16 ? 2 : 4; }

/// The relative error of one rounding.
[[nodiscard]] double rounding_of(Precision precision);

/// Freivalds' check compares a matrix with what it should be through its product with these random signs.
[[nodiscard]] inline float column_sign(std::size_t column) { return scramble(column + 1) % 2 == 0 ? 1 : -1; }

/// A column-major matrix of `rows` rows, whose elements `at` gives, times the signs.
template <class At>
[[nodiscard]] std::vector<float> signed_row_sums(std::size_t rows, std::size_t columns, const At& at) {
  std::vector<float> sums(rows);
  for (std::size_t column = 0; column < columns; ++column) {
    const float sign = column_sign(column);
    for (std::size_t row = 0; row < rows; ++row) sums[row] += sign * at(column * rows + row);
  }
  return sums;
}

/// What is wrong if a matrix's signed row sums are not `level` times `expected`, to within `tolerance` of their usual
/// size. `element` is the usual size of an element at level 1.
template <class T>
[[nodiscard]] std::optional<std::string> freivalds_fault(const Vector<T>& matrix, std::span<const float> expected,
                                                         double level, double element, double tolerance);

}  // namespace smlease::kernels

#pragma GCC visibility pop
