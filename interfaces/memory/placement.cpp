// Where the replicas of a handle lie.
#include <smlease/interfaces/memory/contents.hpp>

#include <smlease/common/error.hpp>
#include <smlease/interfaces/store/store.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <new>
#include <utility>

namespace smlease::detail {
namespace {

constexpr std::align_val_t kHostAlignment{256};

// Memory that is mostly gaps is not worth pinning.
constexpr std::size_t kSparsestPinned = 16;

bool has_home(const Piece& piece) { return piece.home != nullptr && !piece.constant; }
bool lacks_home(const Piece& piece) { return piece.home == nullptr && Geometry(piece).bytes > 0; }

void check_homes(const Layout& layout) {
  for (const Piece& piece : layout.pieces) {
    if (piece.constant && lacks_home(piece)) throw UsageError("a constant piece needs a home");
    if (layout.home_memory != MemoryId::host && (piece.constant || lacks_home(piece) || layout.device_format)) {
      throw UsageError("a handle over device memory has one format, and all its pieces are there and not constant");
    }
  }
  if (!layout.device_format) return;
  for (const Piece& piece : layout.device_format->layout.pieces) {
    if (piece.home != nullptr || piece.constant) throw UsageError("the runtime allocates all of a device format");
  }
}

}  // namespace

Contents::Contents(Store& store, Layout layout, std::string name)
    : store_(store), replicas_(store.memory_count()), layout_(std::move(layout)), name_(std::move(name)) {
  at_home_ = std::ranges::any_of(layout_.pieces, has_home);
  if (!at_home_) layout_.home_memory = MemoryId::host;
  check_homes(layout_);
  simple_ = !layout_.read_only;
  if (layout_.device_format) {
    hub_ = static_cast<MemoryId>(replicas_.size());
    replicas_.emplace_back();
  }
  measure();
  if (at_home_ || std::ranges::none_of(layout_.pieces, lacks_home)) {
    place(layout_.home_memory);
    keep_only(&replica(layout_.home_memory), {});
  } else {
    keep_only(nullptr, {box_, nullptr});
  }
}

Contents::Contents(Contents& whole, PartLayout part, std::span<const Range> ranges, std::string name)
    : store_(whole.store_),
      replicas_(store_.memory_count()),
      layout_(std::move(part.layout)),
      whole_(&whole),
      root_(whole.root_),
      box_(ranges.begin(), ranges.end()),
      name_(std::move(name)) {
  const std::size_t pieces = whole.layout_.pieces.size();
  if (whole.layout_.device_format || layout_.pieces.size() != pieces || part.origins.size() != pieces) {
    throw UsageError(fmt::format("{} cannot be split: a part has one format, and the whole's pieces", whole.name_));
  }
  layout_.home_memory = whole.layout_.home_memory;
  layout_.read_only |= whole.layout_.read_only;
  // An OpenCL kernel cannot be given a place inside a buffer.
  at_home_ = whole.at_home_ && store_.kind(layout_.home_memory) != DeviceKind::opencl;
  for (std::size_t axis = 0; axis < whole.box_.size(); ++axis) box_[axis].first += whole.box_[axis].first;
  measure();
  for (std::size_t i = 0; i < pieces; ++i) {
    const Geometry& outer = whole.geometry_[i];
    for (std::size_t k = 0; k < outer.extents.size() && !layout_.pieces[i].constant; ++k) {
      if (part.origins[i][k] + geometry_[i].extents[k] > outer.extents[k]) {
        throw UsageError(fmt::format("{} lies outside the whole", name_));
      }
      geometry_[i].origin[k] = outer.origin[k] + part.origins[i][k];
    }
  }
  keep_only(nullptr, {box_, nullptr});
}

Contents::~Contents() {
  for (std::size_t i = 1; i < store_.memory_count(); ++i) store_.memory(static_cast<MemoryId>(i)).forget(*this);
  if (!poll_transfers()) poll_until(kNever, [this] { return poll_transfers(); });
  pins_.clear();
  for (std::size_t i = 0; i < replicas_.size(); ++i) release(static_cast<MemoryId>(i));
}

void Contents::measure() {
  for (const Piece& piece : layout_.pieces) bytes_ = checked_bytes(1, bytes_ + geometry_.emplace_back(piece).bytes);
  device_bytes_ = layout_.device_format ? 0 : bytes_;
  if (!layout_.device_format) return;
  for (const Piece& piece : pieces_in(hub_)) {
    device_bytes_ = checked_bytes(1, device_bytes_ + geometry_.emplace_back(piece).bytes);
  }
}

std::span<const Piece> Contents::pieces_in(MemoryId memory) const {
  return memory != MemoryId::host && layout_.device_format ? layout_.device_format->layout.pieces : layout_.pieces;
}

std::span<const Geometry> Contents::geometry_in(MemoryId memory) const {
  const std::size_t count = pieces_in(memory).size();
  return memory == MemoryId::host ? std::span(geometry_).first(count) : std::span(geometry_).last(count);
}

// Whether the piece lies in memory that this handle does not allocate.
bool Contents::is_given(MemoryId memory, const Piece& piece) const {
  if (piece.constant) return memory == MemoryId::host;
  return whole_ != nullptr ? lies_in_whole(memory) : lies_at_home(memory) && piece.home != nullptr;
}

void Contents::place(MemoryId memory) {
  if (replica(memory).placed) return;
  if (!on_host(memory) && footprint(memory) > 0) throw Error(fmt::format("no room is reserved for {}", name_));
  static_cast<void>(allocate(memory));
}

bool Contents::allocate(MemoryId memory) {
  const auto pieces = pieces_in(memory);
  const auto geometries = geometry_in(memory);
  std::vector<Buffer>& buffers = replica(memory).buffers;
  buffers.reserve(pieces.size());
  try {
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      const Geometry& geometry = geometries[i];
      if (!is_given(memory, pieces[i])) {
        void* const base = geometry.bytes == 0 ? nullptr
                           : on_host(memory)   ? ::operator new(geometry.bytes, kHostAlignment)
                                               : store_.memory(memory).device().allocate(geometry.bytes);
        if (base == nullptr && geometry.bytes > 0) return release(memory), false;
        buffers.push_back({{base}, geometry.packed_pitches[1], &geometry.packed_pitches});
      } else if (whole_ == nullptr || pieces[i].constant) {
        buffers.push_back({{pieces[i].home}, geometry.home_pitches[1], &geometry.home_pitches});
      } else {
        const std::scoped_lock lock(root_->mutex_);
        root_->place(memory);
        buffers.push_back(window(root_->replica(memory).buffers[i], {}, geometry.origin));
      }
    }
    if (!on_host(memory)) send_constants(memory);
  } catch (...) {
    release(memory);
    throw;
  }
  return replica(memory).placed = true;
}

void Contents::release(MemoryId memory) noexcept {
  const auto pieces = pieces_in(memory);
  Replica& gone = replica(memory);
  for (std::size_t i = 0; i < gone.buffers.size(); ++i) {
    void* const base = gone.buffers[i].address.base;
    if (base == nullptr || is_given(memory, pieces[i])) continue;
    if (on_host(memory)) {
      ::operator delete(base, kHostAlignment);
    } else {
      store_.memory(memory).device().release(base, geometry_in(memory)[i].bytes);
    }
  }
  gone.buffers.clear();
  gone.placed = gone.valid = false;
}

void Contents::send_constants(MemoryId memory) {
  const auto pieces = pieces_in(memory);
  std::vector<Copy> copies;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (!pieces[i].constant) continue;
    const Buffer home{{pieces[i].home}, 0, &geometry_[i].home_pitches};
    add_copies(copies, Direction::to_device, replica(memory).buffers[i], home, geometry_[i].extents);
  }
  if (copies.empty()) return;
  pin_for(memory);
  replica(memory).constants = store_.send(memory, copies);
  replica(memory).lacks_constants = false;
}

// Pinning costs less than the first copy gains by it. A part has all of the whole pinned.
void Contents::pin_for(MemoryId memory) {
  if (std::exchange(replica(memory).pinned_for, true)) return;
  if (root_ != this) {
    const std::scoped_lock lock(root_->mutex_);
    return root_->pin_for(memory);
  }
  place(hub_);
  const auto geometries = geometry_in(hub_);
  for (std::size_t i = 0; i < geometries.size(); ++i) {
    const Buffer& buffer = replica(hub_).buffers[i];
    const std::size_t reach = geometries[i].reach(*buffer.pitches);
    if (reach == 0 || reach / kSparsestPinned > geometries[i].bytes) continue;
    auto pin = store_.pins().hold(store_.memory(memory).device(), buffer.address.base, reach);
    if (pin) pins_.push_back(std::move(pin));
  }
}

bool Contents::move_in(MemoryId memory) {
  const std::scoped_lock lock(mutex_);
  return allocate(memory);
}

bool Contents::move_out(MemoryId memory) {
  write_back(memory);
  const std::scoped_lock lock(mutex_);
  if (!poll_transfers() || is_last_valid(memory)) return false;
  release(memory);
  publish();
  return true;
}

void Contents::write_back(MemoryId memory) {
  const std::scoped_lock lock(mutex_);
  poll_transfers();
  if (is_last_valid(memory)) static_cast<void>(fetch(hub_));
}

}  // namespace smlease::detail
