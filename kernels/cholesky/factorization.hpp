#pragma once

#include <smlease/contexts/context.hpp>
#include <smlease/kernels/cholesky/codelets.hpp>
#include <smlease/kernels/cholesky/tiled_matrix.hpp>

#include <vector>

#pragma GCC visibility push(default)

namespace smlease::cholesky {

/// How a factorization computes, and where.
struct FactorizationOptions {
  /// Multiplies by the inverses of the squares on the diagonal instead of substituting. That is faster on a GPU,
  /// but the residual grows with the condition number of those squares.
  bool invert = false;
  Kinds kinds = kAnyKind;  ///< Of the workers that may run the tasks.
};

/// Replaces a symmetric positive definite matrix by its Cholesky factor L. Nothing above the diagonal is touched.
class Factorization {
 public:
  Factorization(const Registry& registry, TiledMatrix matrix, const FactorizationOptions& options = {});

  /// Submits the tasks and returns the last, which follows all others. The critical path has a raised priority; the
  /// squares on the diagonal are factored in `diagonal_context`, if there is one.
  Task submit(const Context& context, const Context& diagonal_context = {}) const;

  /// Waits for the tasks, and throws `UsageError` if the matrix was not positive definite.
  void check() const;

 private:
  void solve_column(const Context& context, const Context& diagonal_context, std::size_t k) const;
  void update_column(const Context& context, std::size_t j, std::size_t k) const;
  [[nodiscard]] TaskOptions leftmost_first(std::size_t j, std::size_t k) const;

  Codelets codelets_;
  TiledMatrix matrix_;
  std::vector<Variable<int>> statuses_;
  std::vector<Matrix<double>> inverses_;  // Empty for substitution.
};

}  // namespace smlease::cholesky

#pragma GCC visibility pop
