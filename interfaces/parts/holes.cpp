#include <smlease/interfaces/parts/holes.hpp>

#include <algorithm>
#include <utility>

namespace smlease::detail {
namespace {

std::size_t volume(const Box& box) {
  std::size_t product = 1;
  for (const Range& range : box) product *= range.count;
  return product;
}

Box intersection(Box box, const Box& other) {
  for (std::size_t axis = 0; axis < other.size(); ++axis) {
    const std::size_t first = std::max(box[axis].first, other[axis].first);
    box[axis] = {first, std::max(first, std::min(box[axis].end(), other[axis].end())) - first};
  }
  return box;
}

// Makes `box` include `next`, if that only continues it along one axis.
bool extend(Box& box, const Box& next) {
  const auto [own, other] = std::ranges::mismatch(box, next);
  if (own == box.end() || own->end() != other->first || !std::equal(own + 1, box.end(), other + 1)) return false;
  own->count += other->count;
  return true;
}

}  // namespace

std::shared_ptr<const Failure> Holes::failure() const {
  const auto found = std::ranges::find_if(holes_, [](const Hole& hole) { return hole.failure != nullptr; });
  return found == holes_.end() ? nullptr : found->failure;
}

Holes Holes::within(const Box& box) const {
  Holes result;
  std::size_t covered = 0;
  for (const Hole& hole : holes_) {
    Box common = intersection(box, hole.box);
    if (volume(common) == 0) continue;
    covered += volume(common);
    result.holes_.push_back({std::move(common), hole.failure});
  }
  result.total_ = covered > 0 && covered == volume(box);
  return result;
}

void Holes::add(const Holes& part, bool total) {
  for (const Hole& hole : part.holes_) {
    if (volume(hole.box) == 0) continue;
    if (none() || holes_.back().failure != hole.failure || !extend(holes_.back().box, hole.box)) holes_.push_back(hole);
  }
  total_ = total && !none();
}

}  // namespace smlease::detail
