#include <smlease/kernels/cholesky/factorization.hpp>

#include <smlease/interfaces/acquire.hpp>

#include <fmt/core.h>

#include <utility>

namespace smlease::cholesky {
namespace {

const TaskOptions kCritical{.priority = 1};

}  // namespace

Factorization::Factorization(const Registry& registry, TiledMatrix matrix, const FactorizationOptions& options)
    : codelets_(options.kinds), matrix_(std::move(matrix)) {
  for (std::size_t k = 0; k < matrix_.columns(); ++k) {
    const std::size_t width = matrix_.diagonal(k).handle.cols();
    statuses_.push_back(registry.variable<int>());
    if (options.invert) inverses_.push_back(registry.matrix<double>(width, width));
  }
}

Task Factorization::submit(const Context& context, const Context& diagonal_context) const {
  const Context& side = diagonal_context ? diagonal_context : context;
  Task last;
  for (std::size_t k = 0; k < matrix_.columns(); ++k) {
    last = side.submit(kCritical, codelets_.factor, read_write(matrix_.diagonal(k).handle), write(statuses_[k]));
    solve_column(context, side, k);
    for (std::size_t j = k + 1; j < matrix_.columns(); ++j) update_column(context, j, k);
  }
  return last;
}

void Factorization::solve_column(const Context& context, const Context& diagonal_context, std::size_t k) const {
  const std::span<const Tile> tiles = matrix_.below(k);
  const Matrix<double>& factor = matrix_.diagonal(k).handle;
  const bool invert = !inverses_.empty() && !tiles.empty();
  if (invert) diagonal_context.submit(kCritical, codelets_.invert, read(factor), write(inverses_[k]));
  for (const Tile& tile : tiles) {
    context.submit(&tile == &tiles.front() ? kCritical : leftmost_first(k, k),
                   invert ? codelets_.solve_inverted : codelets_.solve, read(invert ? inverses_[k] : factor),
                   read_write(tile.handle));
  }
}

// Subtracts the part of finished column `k` from column `j`.
void Factorization::update_column(const Context& context, std::size_t j, std::size_t k) const {
  const Tile& square = matrix_.diagonal(j);
  const Tile& b = matrix_.beside(square, k);
  const std::size_t b_row = square.row - b.row;
  const TaskOptions options = leftmost_first(j, k);
  context.submit(j == k + 1 ? kCritical : options, codelets_.add_square, Product{.a_row = b_row}, read(b.handle),
                 read_write(square.handle));
  for (const Tile& c : matrix_.below(j)) {
    const Tile& a = matrix_.beside(c, k);
    context.submit(options, codelets_.add_product, Product{.a_row = c.row - a.row, .b_row = b_row}, read(a.handle),
                   read(b.handle), read_write(c.handle));
  }
}

// The critical path then runs as far ahead as it can, and the updates that it does not need yet fill its gaps.
TaskOptions Factorization::leftmost_first(std::size_t j, std::size_t k) const {
  return {.priority = -static_cast<int>(j * matrix_.columns() + k) - 1};
}

void Factorization::check() const {
  for (std::size_t k = 0; k < statuses_.size(); ++k) {
    if (*acquire(read(statuses_[k])) == 0) continue;
    const Tile& square = matrix_.diagonal(k);
    throw UsageError(
        fmt::format("the matrix is not positive definite within its first {} rows", square.row + square.handle.rows()));
  }
}

}  // namespace smlease::cholesky
