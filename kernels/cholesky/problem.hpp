#pragma once

#include <smlease/contexts/context.hpp>
#include <smlease/kernels/cholesky/codelets.hpp>
#include <smlease/kernels/cholesky/tiled_matrix.hpp>

#include <cstddef>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::cholesky {

/// A dense matrix to factor, A = I + U * transpose(U) for a thin random U. It is made and checked by tasks, so it
/// never has to be in the host's memory.
class Problem {
 public:
  /// Rounding stays far below this, and one update that is missing far above.
  static constexpr double kTolerance = 1e-13;

  Problem(const Registry& registry, std::size_t size, Tiling tiling, Kinds kinds = kAnyKind);

  [[nodiscard]] const TiledMatrix& matrix() const { return matrix_; }

  /// The operations of one factorization.
  [[nodiscard]] double flops() const;

  /// Submits the tasks that write A to the tiles.
  void fill(const Context& context) const;

  /// |L * transpose(L) * x - A * x| / |A * x| for a random x, where L is in the tiles. Waits for them.
  [[nodiscard]] double residual(const Context& context) const;

 private:
  [[nodiscard]] Matrix<double> multiply(const Context& context, bool transposed, const Matrix<double>& x) const;

  Codelets codelets_;
  Registry registry_;
  TiledMatrix matrix_;
  Matrix<double> u_;
  Matrix<double> x_;
  std::vector<double> expected_;  // A * x.
};

}  // namespace smlease::cholesky

#pragma GCC visibility pop
