#include <smlease/interfaces/memory/registered_ranges.hpp>

#include <smlease/interfaces/memory/contents.hpp>

#include <algorithm>
#include <array>
#include <bit>

namespace smlease::detail {

std::optional<RegisteredRanges::Obstacle> RegisteredRanges::enter(const Contents& handle) {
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
    (home.writable ? writable_ : constant_)[SizeClass(home.bytes)].emplace(key_of(home.bytes, handle), home.bytes);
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

RegisteredRanges::SizeClass::SizeClass(const StridedRange& bytes)
    : pitch(bytes.pitch()),
      width(static_cast<std::intptr_t>(std::bit_ceil<std::size_t>(bytes.width()))),
      reach(static_cast<std::intptr_t>(std::bit_ceil<std::size_t>(bytes.reach()))) {}

RegisteredRanges::Key RegisteredRanges::key_of(const StridedRange& bytes, const Contents& handle) {
  return {bytes.first() / SizeClass(bytes).reach, bytes.pitch() == 0 ? 0 : bytes.first() % bytes.pitch(), &handle};
}

const Contents* RegisteredRanges::find(const Index& index, const StridedRange& bytes) {
  for (const auto& [size, ranges] : index) {
    if (const Contents* const other = find(size, ranges, bytes)) return other;
  }
  return nullptr;
}

// A range can meet `bytes` only if it starts less than its reach before them, and modulo its pitch, less than its width
// before one of their stretches or inside one.
const Contents* RegisteredRanges::find(const SizeClass& size, const Ranges& ranges, const StridedRange& bytes) {
  const std::intptr_t period = std::max<std::intptr_t>(size.pitch, 1);
  const std::intptr_t span =
      std::min(period, size.width - 1 + (bytes.pitch() == size.pitch ? bytes.width() : bytes.reach()));
  const std::intptr_t start = ((bytes.first() - size.width + 1) % period + period) % period;
  const std::array<std::pair<std::intptr_t, std::intptr_t>, 2> offsets{
      {{start, start + span}, {0, start + span - period}}};

  for (auto block = ranges.lower_bound({(bytes.first() - size.reach + 1) / size.reach, 0, nullptr});
       block != ranges.end();) {
    const std::intptr_t number = std::get<0>(block->first);
    if (number * size.reach >= bytes.end()) break;
    for (const auto& [from, to] : offsets) {
      auto next = ranges.lower_bound({number, from, nullptr});
      for (; next != ranges.end() && next->first < Key(number, to, nullptr); ++next) {
        if (next->second.meets(bytes)) return std::get<2>(next->first);
      }
    }
    block = ranges.lower_bound({number + 1, 0, nullptr});
  }
  return nullptr;
}

void RegisteredRanges::remove(const Contents& handle, const std::vector<Home>& homes) {
  for (const Home& home : homes) {
    Index& index = home.writable ? writable_ : constant_;
    const auto ranges = index.find(SizeClass(home.bytes));
    if (ranges == index.end()) continue;
    ranges->second.erase(key_of(home.bytes, handle));
    if (ranges->second.empty()) index.erase(ranges);
  }
}

}  // namespace smlease::detail
