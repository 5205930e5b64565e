#include <smlease/interfaces/memory/registered_ranges.hpp>

#include <smlease/interfaces/memory/contents.hpp>

#include <bit>

namespace smlease::detail {

std::optional<RegisteredRanges::Obstacle> RegisteredRanges::claim(const Contents& handle) {
  const std::vector<Home> homes = homes_of(handle);
  if (homes.empty()) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  for (const Home& home : homes) {
    const Contents* other = find(writable_, home.bytes);
    if (other == nullptr && home.writable) other = find(constant_, home.bytes);
    if (other != nullptr) {
      remove(handle, homes);
      return Obstacle{other->name(), ends_.contains(other) ? ends_[other] : NodeRef()};
    }
    shelf_for(home).emplace(std::pair(home.bytes.first(), &handle), home.bytes);
  }
  return std::nullopt;
}

void RegisteredRanges::note_end(const Contents& handle, const NodeRef& end) {
  if (homes_of(handle).empty()) return;
  const std::scoped_lock lock(mutex_);
  ends_.emplace(&handle, end);
}

void RegisteredRanges::release(const Contents& handle) {
  const std::vector<Home> homes = homes_of(handle);
  if (homes.empty()) return;
  const std::scoped_lock lock(mutex_);
  remove(handle, homes);
  ends_.erase(&handle);
}

std::vector<RegisteredRanges::Home> RegisteredRanges::homes_of(const Contents& handle) {
  const Layout& layout = handle.layout();
  const bool is_opaque = handle.memories().kind(layout.home_memory) == DeviceKind::opencl;  // It is no address.
  std::vector<Home> homes;
  for (std::size_t i = 0; i < layout.pieces.size(); ++i) {
    const Piece& piece = layout.pieces[i];
    if (piece.home == nullptr || handle.placement().geometry(i).bytes == 0) continue;
    homes.push_back({is_opaque ? StridedRange(piece.home, Geometry({.width = 1}))
                               : StridedRange(piece.home, handle.placement().geometry(i)),
                     !layout.read_only && !piece.constant});
  }
  return homes;
}

const Contents* RegisteredRanges::find(const Shelves& shelves, const StridedRange& bytes) {
  for (const auto& [reach, shelf] : shelves) {
    const std::intptr_t earliest = bytes.first() - static_cast<std::intptr_t>(reach - 1);
    for (auto next = shelf.lower_bound({earliest, nullptr}); next != shelf.end(); ++next) {
      if (next->first.first >= bytes.end()) break;
      if (next->second.meets(bytes)) return next->first.second;
    }
  }
  return nullptr;
}

RegisteredRanges::Shelf& RegisteredRanges::shelf_for(const Home& home) {
  return (home.writable ? writable_ : constant_)[std::bit_ceil<std::size_t>(home.bytes.end() - home.bytes.first())];
}

void RegisteredRanges::remove(const Contents& handle, const std::vector<Home>& homes) {
  for (const Home& home : homes) shelf_for(home).erase({home.bytes.first(), &handle});
}

}  // namespace smlease::detail
