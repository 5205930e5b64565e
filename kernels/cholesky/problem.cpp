#include <smlease/kernels/cholesky/problem.hpp>

#include <smlease/interfaces/acquire.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace smlease::cholesky {
namespace {

constexpr std::size_t kRank = 16;

}  // namespace

Problem::Problem(const Registry& registry, std::size_t size, Tiling tiling, Kinds kinds)
    : codelets_(kinds),
      registry_(registry),
      matrix_(registry, size, tiling),
      u_(registry.matrix<double>(size, kRank, "U")),
      x_(registry.matrix<double>(size, 1, "x")) {
  if (size == 0) throw UsageError("a matrix to factor needs at least one row");
  std::mt19937_64 generator(size);
  const auto random = [&] { return std::uniform_real_distribution(-1.0, 1.0)(generator); };
  const auto x = acquire(write(x_));
  const auto u = acquire(write(u_));
  std::generate_n(x.data(), size, random);
  expected_.assign(x.data(), x.data() + size);
  for (std::size_t j = 0; j < kRank; ++j) {
    std::generate_n(&u(0, j), size, random);
    const double weight = std::inner_product(x.data(), x.data() + size, &u(0, j), 0.0);
    for (std::size_t i = 0; i < size; ++i) expected_[i] += weight * u(i, j);
  }
}

double Problem::flops() const { return std::pow(static_cast<double>(matrix_.size()), 3) / 3; }

void Problem::fill(const Context& context) const {
  for (std::size_t j = 0; j < matrix_.columns(); ++j) {
    const Tile& square = matrix_.diagonal(j);
    context.submit(codelets_.reset, 1.0, write(square.handle));
    context.submit(codelets_.add_square, Product{1, square.row}, read(u_), read_write(square.handle));
    for (const Tile& tile : matrix_.below(j)) {
      context.submit(codelets_.reset, 0.0, write(tile.handle));
      context.submit(codelets_.add_product, Product{1, tile.row, tile.col}, read(u_), read(u_),
                     read_write(tile.handle));
    }
  }
}

double Problem::residual(const Context& context) const {
  const auto product = acquire(read(multiply(context, false, multiply(context, true, x_))));
  double error = 0;
  double norm = 0;
  for (std::size_t i = 0; i < expected_.size(); ++i) {
    error += std::pow(product(i, 0) - expected_[i], 2);
    norm += std::pow(expected_[i], 2);
  }
  return std::sqrt(error / norm);
}

// The squares on the diagonal count whole, which also checks that the zeros above it have been left alone.
Matrix<double> Problem::multiply(const Context& context, bool transposed, const Matrix<double>& x) const {
  Matrix<double> y = registry_.matrix<double>(matrix_.size(), 1);
  context.submit(codelets_.reset, 0.0, write(y));
  for (std::size_t j = 0; j < matrix_.columns(); ++j) {
    for (const Tile& tile : matrix_.column(j)) {
      const Application part =
          transposed ? Application{true, tile.row, tile.col} : Application{false, tile.col, tile.row};
      context.submit(codelets_.apply, part, read(tile.handle), read(x), read_write(y));
    }
  }
  return y;
}

}  // namespace smlease::cholesky
