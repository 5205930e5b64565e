#include <smlease/interfaces/memory/invalid_regions.hpp>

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

void enlarge(Box& box, const Box& other) {
  for (std::size_t axis = 0; axis < other.size(); ++axis) {
    const std::size_t first = std::min(box[axis].first, other[axis].first);
    box[axis] = {first, std::max(box[axis].end(), other[axis].end()) - first};
  }
}

Outcome InvalidRegions::failure() const {
  const auto found = std::ranges::find_if(regions_, [](const Region& region) { return region.failure != nullptr; });
  return found == regions_.end() ? nullptr : found->failure;
}

InvalidRegions InvalidRegions::over_old_contents(Box box, Outcome failure) {
  InvalidRegions result(std::move(box), std::move(failure));
  result.regions_.front().has_old_contents = true;
  result.total_ = false;
  return result;
}

InvalidRegions InvalidRegions::within(const Box& box) const {
  InvalidRegions result;
  std::size_t covered = 0;
  for (const Region& region : regions_) {
    Box common = intersection(box, region.box);
    if (volume(common) == 0) continue;
    covered += volume(common);
    result.regions_.push_back({std::move(common), region.failure, region.has_old_contents});
  }
  result.everywhere_ = covered > 0 && covered == volume(box);
  result.total_ = result.everywhere_ && std::ranges::none_of(result.regions_, &Region::has_old_contents);
  return result;
}

void InvalidRegions::add(const InvalidRegions& part, bool total) {
  for (const Region& region : part.regions_) {
    if (volume(region.box) == 0) continue;
    const bool alike = !none() && regions_.back().failure == region.failure &&
                       regions_.back().has_old_contents == region.has_old_contents;
    if (!alike || !extend(regions_.back().box, region.box)) regions_.push_back(region);
  }
  everywhere_ = total_ = total && !none();
}

}  // namespace smlease::detail
