#include <smlease/interfaces/layouts/array.hpp>

#include <smlease/common/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace smlease::detail {
namespace {

void set_direction(Piece& piece, std::size_t direction, std::size_t count, std::size_t pitch) {
  if (direction == 1) {
    piece.rows = count;
    piece.home_pitch = pitch;
  } else {
    piece.repeats.resize(std::max(piece.repeats.size(), direction - 1));
    piece.repeats[direction - 2] = {count, pitch};
  }
}

}  // namespace

Layout array_layout(Piece element, std::span<const std::size_t> extents, std::span<const std::size_t> strides) {
  const std::size_t rank = extents.size();
  if (rank > kMaxAxes) throw UsageError(fmt::format("an array has at most {} axes, not {}", kMaxAxes, rank));
  if (!strides.empty() && strides.size() != rank) {
    throw UsageError(fmt::format("an array of {} axes is given {} strides", rank, strides.size()));
  }
  std::vector<std::size_t> fastest_first(rank);
  std::iota(fastest_first.rbegin(), fastest_first.rend(), 0);
  if (!strides.empty()) std::ranges::stable_sort(fastest_first, {}, [&](std::size_t axis) { return strides[axis]; });

  const bool has_elements = std::ranges::count(extents, 0U) == 0;
  Layout layout{.shape = {extents.begin(), extents.end()}};
  layout.shape.resize(2 * rank);
  for (std::size_t direction = 1; direction <= rank; ++direction) {
    const std::size_t axis = fastest_first[direction - 1];
    if (has_elements && !strides.empty() && strides[axis] == 0 && extents[axis] > 1) {
      throw UsageError(fmt::format("elements overlap: axis {} has a stride of 0", axis));
    }
    layout.shape[rank + axis] = direction;
    set_direction(element, direction, extents[axis], strides.empty() ? 0 : checked_bytes(strides[axis], element.width));
  }
  layout.pieces.push_back(std::move(element));
  return layout;
}

PartLayout array_part(const Layout& whole, std::span<const Range> ranges) {
  PartLayout part{{.shape = whole.shape, .pieces = {{.width = whole.pieces[0].width}}}, {Extents{}}};
  for (std::size_t axis = 0; axis < ranges.size(); ++axis) {
    const std::size_t direction = whole.shape[ranges.size() + axis];
    part.layout.shape[axis] = ranges[axis].count;
    part.origins[0][direction] = ranges[axis].first;
    set_direction(part.layout.pieces[0], direction, ranges[axis].count, 0);
  }
  return part;
}

}  // namespace smlease::detail
