#include <smlease/kernels/cholesky/tiled_matrix.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <limits>

namespace smlease::cholesky {

TiledMatrix::TiledMatrix(const Registry& registry, std::size_t size, Tiling tiling, double* elements, std::size_t ld)
    : size_(size) {
  if (tiling.width == 0 || tiling.squares == 0) throw UsageError("a tile's width and height must be at least 1");
  if (size > std::numeric_limits<int>::max()) throw UsageError(fmt::format("{} rows are too many for BLAS", size));
  if (elements != nullptr && ld < size) {
    throw UsageError(fmt::format("a leading dimension of {} is less than the {} rows", ld, size));
  }
  const std::size_t width = std::min(tiling.width, size);
  const std::size_t height = width * std::min(tiling.squares, size);
  for (std::size_t col = 0; col < size; col += width) {
    std::vector<Tile>& tiles = columns_.emplace_back();
    const std::size_t cols = std::min(width, size - col);
    for (std::size_t row = col, rows = 0; row < size; row += rows) {
      rows = row == col ? cols : std::min(height - row % height, size - row);
      std::string name = fmt::format("tile at ({}, {})", row, col);
      tiles.push_back({elements == nullptr
                           ? registry.matrix<double>(rows, cols, std::move(name))
                           : registry.matrix(elements + row + col * ld, rows, cols, ld, std::move(name)),
                       row, col});
    }
  }
}

const Tile& TiledMatrix::beside(const Tile& other, std::size_t j) const {
  return std::ranges::upper_bound(columns_[j], other.row, {}, &Tile::row)[-1];
}

}  // namespace smlease::cholesky
