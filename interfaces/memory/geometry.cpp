#include <smlease/interfaces/memory/geometry.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace smlease::detail {
namespace {

struct Stride {
  std::size_t count = 1;
  std::size_t to = 0;
  std::size_t from = 0;
};

void repeat(std::vector<Copy>& copies, Copy copy, std::span<const Stride> strides) {
  if (strides.empty()) return copies.push_back(copy);
  const Stride& outer = strides.back();
  for (std::size_t i = 0; i < outer.count; ++i, copy.to.offset += outer.to, copy.from.offset += outer.from) {
    repeat(copies, copy, strides.first(strides.size() - 1));
  }
}

}  // namespace

Geometry::Geometry(const Piece& piece) {
  if (piece.repeats.size() >= kMaxAxes) throw UsageError(fmt::format("a piece has at most {} axes", kMaxAxes));
  extents.fill(1);
  extents[0] = piece.width;
  extents[1] = piece.rows;
  home_pitches = {1, piece.home_pitch};
  for (std::size_t i = 0; i < piece.repeats.size(); ++i) {
    extents[i + 2] = piece.repeats[i].count;
    home_pitches[i + 2] = piece.repeats[i].home_pitch;
  }

  bytes = 1;
  for (std::size_t i = 0; i < extents.size(); ++i) {
    packed_pitches[i] = bytes;
    bytes = checked_bytes(extents[i], bytes);
  }
  std::size_t covered = 1;
  for (std::size_t i = 0; i < extents.size() && bytes > 0; ++i) {
    if (home_pitches[i] == 0) home_pitches[i] = covered;
    if (extents[i] > 1 && home_pitches[i] < covered) {
      throw UsageError(fmt::format("elements overlap: a pitch of {} bytes steps over {}", home_pitches[i], covered));
    }
    covered = checked_bytes(1, covered + checked_bytes(extents[i] - 1, home_pitches[i]));
  }
}

std::size_t Geometry::reach(const Extents& pitches) const {
  std::size_t last = 0;
  for (std::size_t i = 0; i < extents.size(); ++i) last += (extents[i] - 1) * pitches[i];
  return bytes == 0 ? 0 : last + 1;
}

Buffer window(Buffer buffer, const Extents& own_origin, const Extents& origin) {
  for (std::size_t i = 0; i < origin.size(); ++i) {
    buffer.address.offset += (origin[i] - own_origin[i]) * (*buffer.pitches)[i];
  }
  return buffer;
}

void add_copies(std::vector<Copy>& copies, Direction direction, const Buffer& to, const Buffer& from,
                const Extents& extents) {
  if (std::ranges::count(extents, 0U) > 0) return;
  std::vector<Stride> strides{{extents[0], 1, 1}};
  for (std::size_t i = 1; i < extents.size(); ++i) {
    const Stride next{extents[i], (*to.pitches)[i], (*from.pitches)[i]};
    if (Stride& last = strides.back(); next.to == last.count * last.to && next.from == last.count * last.from) {
      last.count *= next.count;
    } else if (next.count > 1) {
      strides.push_back(next);
    }
  }
  // One copy has two directions: the bytes, and the longest of the others.
  if (strides.size() == 1) strides.emplace_back();
  std::iter_swap(strides.begin() + 1, std::ranges::max_element(strides.begin() + 1, strides.end(), {}, &Stride::count));
  const Stride& rows = strides[1];
  repeat(copies, {direction, to.address, from.address, strides[0].count, rows.count, rows.to, rows.from},
         std::span(strides).subspan(2));
}

}  // namespace smlease::detail
