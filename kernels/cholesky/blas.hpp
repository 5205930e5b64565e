// The operations on tiles, with Eigen on a core and with cuBLAS and cuSOLVER on a GPU.
#pragma once

#include <smlease/contexts/running_task.hpp>
#include <smlease/interfaces/layouts/matrix.hpp>
#include <smlease/interfaces/layouts/variable.hpp>

#include <cstddef>

#pragma GCC visibility push(default)

namespace smlease::cholesky {

using In = MatrixView<const double>;
using Out = MatrixView<double>;

/// What a product adds, and the rows at which its factors start within their tiles.
struct Product {
  double scale = -1;
  std::size_t a_row = 0;
  std::size_t b_row = 0;
};

/// A product of a tile and part of a vector, and the rows at which the parts start.
struct Application {
  bool transposed = false;
  std::size_t x_row = 0;
  std::size_t y_row = 0;
};

/// The bodies for one kind of worker.
template <class Task>
struct Blas {
  /// Replaces the lower triangle of A by its factor. `status` is zero if A is positive definite.
  void (*factor)(Task&, Out a, VariableView<int> status) = nullptr;

  /// B = B * inverse(transpose(L)).
  void (*solve)(Task&, In l, Out b) = nullptr;

  /// U = inverse(transpose(L)), and then B = B * U.
  void (*invert)(Task&, In l, Out u) = nullptr;
  void (*solve_inverted)(Task&, In u, Out b) = nullptr;

  /// The lower triangle of C += scale * A * transpose(A).
  void (*add_square)(Task&, Product, In a, Out c) = nullptr;

  /// C += scale * A * transpose(B).
  void (*add_product)(Task&, Product, In a, In b, Out c) = nullptr;

  /// y += A * x, or with the transpose of A.
  void (*apply)(Task&, Application, In a, In x, Out y) = nullptr;

  /// A = 0, but for `diagonal` on its diagonal.
  void (*reset)(Task&, double diagonal, Out a) = nullptr;
};

extern const Blas<CpuTask> kEigen;
extern const Blas<CudaTask> kCuda;  ///< All null in a build without CUDA.

}  // namespace smlease::cholesky

#pragma GCC visibility pop
