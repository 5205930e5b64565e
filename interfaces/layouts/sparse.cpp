#include <smlease/interfaces/layouts/sparse.hpp>

#include <fmt/core.h>

namespace smlease {
namespace {

void check_blocks(const SparseShape& shape) {
  if (shape.block_rows == 0 || shape.block_cols == 0 || shape.rows % shape.block_rows != 0 ||
      shape.cols % shape.block_cols != 0) {
    throw UsageError(fmt::format("blocks of {} x {} do not divide a matrix of {} x {}", shape.block_rows,
                                 shape.block_cols, shape.rows, shape.cols));
  }
}

}  // namespace

std::size_t SparseShape::value_count() const {
  check_blocks(*this);
  return checked_bytes(entries, checked_bytes(block_rows, block_cols));
}

std::size_t SparseShape::offset_count() const {
  check_blocks(*this);
  return checked_bytes(rows / block_rows, 1) + 1;
}

void detail::require_count(std::string_view what, std::size_t count, std::size_t needed) {
  if (count != needed) throw UsageError(fmt::format("the sparse matrix needs {} {}, but has {}", needed, what, count));
}

void detail::require_index(std::string_view what, std::size_t needed, std::size_t largest) {
  if (needed <= largest) return;
  throw UsageError(fmt::format("the sparse matrix's last {} is {}, but its indices end at {}", what, needed, largest));
}

void detail::throw_bad_index(std::string_view what, std::size_t position, long long index) {
  throw UsageError(
      fmt::format("the sparse matrix has a {} out of range or order: {} at position {}", what, index, position));
}

}  // namespace smlease
