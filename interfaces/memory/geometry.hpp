#pragma once

#include <smlease/interfaces/layout.hpp>

#include <cstddef>
#include <vector>

namespace smlease::detail {

/// The measures of a piece. Directions that it does not use have an extent of one.
struct Geometry {
  /// Throws `UsageError` if the piece is too large, or its runs overlap at home.
  explicit Geometry(const Piece& piece);

  /// From the first byte to the end of the last run.
  [[nodiscard]] std::size_t reach(const Extents& pitches) const;

  Extents extents{};
  Extents packed_pitches{};
  Extents home_pitches{};
  Extents origin{};  ///< For a part, where it starts in the piece of the handle that was first split.
  std::size_t bytes = 0;
};

/// The part of `buffer` that starts at `origin`, when `buffer` itself starts at `own_origin`.
[[nodiscard]] Buffer window(Buffer buffer, const Extents& own_origin, const Extents& origin);

/// Appends as few copies as will move `extents` between two buffers.
void add_copies(std::vector<Copy>& copies, Direction direction, const Buffer& to, const Buffer& from,
                const Extents& extents);

}  // namespace smlease::detail
