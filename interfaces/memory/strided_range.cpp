#include <smlease/interfaces/memory/strided_range.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace smlease::detail {
namespace {

// More than any machine has, and little enough that sums of distances cannot overflow.
constexpr std::size_t kLongestReach = std::size_t{1} << 60U;

}  // namespace

StridedRange::StridedRange(const void* home, const Geometry& geometry) : first_(reinterpret_cast<std::intptr_t>(home)) {
  levels_[0].reach = static_cast<std::intptr_t>(geometry.extents[0]);
  for (std::size_t i = 1; i < geometry.extents.size(); ++i) {
    const auto count = static_cast<std::intptr_t>(geometry.extents[i]);
    const auto pitch = static_cast<std::intptr_t>(geometry.home_pitches[i]);
    if (count == 1) continue;
    const std::intptr_t below = levels_[top_].reach;
    if (top_ == 0 && pitch == below) {
      levels_[0].reach *= count;
    } else {
      levels_[++top_] = {below + (count - 1) * pitch, pitch, count};
    }
  }
  if (const auto reach = static_cast<std::size_t>(levels_[top_].reach); reach > kLongestReach) {
    throw UsageError(fmt::format("memory of {} bytes is more than a machine can address", reach));
  }
}

// It takes the one with the larger pitch apart. With equal pitches only the difference of the two indices matters.
bool StridedRange::meet(const Level* a, const Level* b, std::intptr_t b_after_a) {
  if (b_after_a >= a->reach || -b_after_a >= b->reach) return false;
  if (a->pitch < b->pitch) return meet(b, a, -b_after_a);
  if (a->pitch == 0) return true;

  const bool alike = a->pitch == b->pitch;
  const Level* const other = alike ? b - 1 : b;
  const std::intptr_t lowest = std::max(alike ? 1 - b->count : 0, b_after_a / a->pitch - 1);
  for (std::intptr_t i = lowest; i < a->count && i * a->pitch < b_after_a + other->reach; ++i) {
    if (meet(a - 1, other, b_after_a - i * a->pitch)) return true;
  }
  return false;
}

}  // namespace smlease::detail
