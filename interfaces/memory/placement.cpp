#include <smlease/interfaces/memory/placement.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <new>
#include <utility>

namespace smlease::detail {
namespace {

constexpr std::align_val_t kHostAlignment{256};

// Memory that is mostly gaps is not worth pinning.
constexpr std::size_t kSparsestPinned = 16;

bool is_at_home(const Piece& piece) { return piece.home != nullptr && !piece.constant; }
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

Placement::Placement(Memories& memories, Layout layout, std::string name, std::mutex& lock)
    : memories_(memories),
      slots_(memories.memory_capacity()),
      layout_(std::move(layout)),
      lock_(lock),
      name_(std::move(name)) {
  has_home_ = std::ranges::any_of(layout_.pieces, is_at_home);
  if (!has_home_) layout_.home_memory = MemoryId::host;
  check_homes(layout_);
  if (layout_.device_format) {
    hub_ = static_cast<MemoryId>(slots_.size());
    slots_.emplace_back();
  }
  measure();
}

Placement::Placement(Placement& whole, PartLayout part, std::string name, std::mutex& lock)
    : memories_(whole.memories_),
      slots_(memories_.memory_capacity()),
      layout_(std::move(part.layout)),
      root_(whole.root_),
      lock_(lock),
      name_(std::move(name)) {
  const std::size_t pieces = whole.layout_.pieces.size();
  if (whole.layout_.device_format || layout_.pieces.size() != pieces || part.origins.size() != pieces) {
    throw UsageError(fmt::format("{} cannot be split: a part has one format, and the whole's pieces", whole.name_));
  }
  layout_.home_memory = whole.layout_.home_memory;
  layout_.read_only |= whole.layout_.read_only;
  // An OpenCL kernel cannot be given a place inside a buffer.
  has_home_ = whole.has_home_ && memories_.kind(layout_.home_memory) != DeviceKind::opencl;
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
}

Placement::~Placement() {
  unpin();
  for (std::size_t i = 0; i < slots_.size(); ++i) release(static_cast<MemoryId>(i));
}

bool Placement::starts_with_contents() const { return has_home_ || std::ranges::none_of(layout_.pieces, lacks_home); }

void Placement::measure() {
  for (const Piece& piece : layout_.pieces) bytes_ = checked_bytes(1, bytes_ + geometry_.emplace_back(piece).bytes);
  device_bytes_ = layout_.device_format ? 0 : bytes_;
  if (!layout_.device_format) return;
  for (const Piece& piece : pieces_in(hub_)) {
    device_bytes_ = checked_bytes(1, device_bytes_ + geometry_.emplace_back(piece).bytes);
  }
}

std::span<const Piece> Placement::pieces_in(MemoryId memory) const {
  return memory != MemoryId::host && layout_.device_format ? layout_.device_format->layout.pieces : layout_.pieces;
}

std::span<const Geometry> Placement::geometry_in(MemoryId memory) const {
  const std::size_t count = pieces_in(memory).size();
  return memory == MemoryId::host ? std::span(geometry_).first(count) : std::span(geometry_).last(count);
}

// Whether the piece lies in memory that this handle does not allocate.
bool Placement::is_given(MemoryId memory, const Piece& piece) const {
  if (piece.constant) return memory == MemoryId::host;
  return root_ != this ? lies_in_whole(memory) : lies_at_home(memory) && piece.home != nullptr;
}

void Placement::place(MemoryId memory) {
  if (slot(memory).placed) return;
  if (!on_host(memory) && footprint(memory) > 0) throw Error(fmt::format("no room is reserved for {}", name_));
  static_cast<void>(allocate(memory));
}

bool Placement::allocate(MemoryId memory) {
  const auto pieces = pieces_in(memory);
  const auto geometries = geometry_in(memory);
  std::vector<Buffer>& buffers = slot(memory).buffers;
  buffers.reserve(pieces.size());
  try {
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      const Geometry& geometry = geometries[i];
      if (!is_given(memory, pieces[i])) {
        void* const base = geometry.bytes == 0 ? nullptr
                           : on_host(memory)   ? ::operator new(geometry.bytes, kHostAlignment)
                                               : memories_.memory(memory).device().allocate(geometry.bytes);
        if (base == nullptr && geometry.bytes > 0) return release(memory), false;
        buffers.push_back({{base}, geometry.packed_pitches[1], &geometry.packed_pitches});
      } else if (root_ == this || pieces[i].constant) {
        buffers.push_back({{pieces[i].home}, geometry.home_pitches[1], &geometry.home_pitches});
      } else {
        const std::scoped_lock lock(root_->lock_);
        root_->place(memory);
        buffers.push_back(window(root_->slot(memory).buffers[i], {}, geometry.origin));
      }
    }
    if (!on_host(memory)) send_constants(memory);
  } catch (...) {
    release(memory);
    throw;
  }
  const bool converted = memory != MemoryId::host && hub_ != MemoryId::host;
  slot(memory).operand = {converted ? layout_.device_format->layout.shape : layout_.shape, buffers, converted};
  return slot(memory).placed = true;
}

void Placement::release(MemoryId memory) noexcept {
  const auto pieces = pieces_in(memory);
  Slot& gone = slot(memory);
  for (std::size_t i = 0; i < gone.buffers.size(); ++i) {
    void* const base = gone.buffers[i].address.base;
    if (base == nullptr || is_given(memory, pieces[i])) continue;
    if (on_host(memory)) {
      ::operator delete(base, kHostAlignment);
    } else {
      memories_.memory(memory).device().release(base, geometry_in(memory)[i].bytes);
    }
  }
  gone.buffers.clear();
  gone.operand = {};
  gone.placed = false;
}

void Placement::send_constants(MemoryId memory) {
  const auto pieces = pieces_in(memory);
  std::vector<Copy> copies;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (!pieces[i].constant) continue;
    const Buffer home{{pieces[i].home}, 0, &geometry_[i].home_pitches};
    add_copies(copies, Direction::to_device, slot(memory).buffers[i], home, geometry_[i].extents);
  }
  if (copies.empty()) return;
  pin_for(memory);
  slot(memory).constants = memories_.send(memory, copies);
  slot(memory).lacks_constants = false;
}

bool Placement::poll_constants() {
  bool quiet = true;
  for (Slot& target : slots_) {
    target.lacks_constants |= target.constants.poll() == Transfer::State::failed;
    quiet &= !target.constants.pending();
  }
  return quiet;
}

bool Placement::resend_constants(MemoryId memory) {
  if (!slot(memory).lacks_constants) return false;
  send_constants(memory);
  return true;
}

Transfer Placement::send(MemoryId from, MemoryId to) {
  const MemoryId device = from == hub_ ? to : from;
  pin_for(device);
  const auto pieces = pieces_in(device);
  std::vector<Copy> copies;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (pieces[i].constant) continue;
    add_copies(copies, to == device ? Direction::to_device : Direction::to_host, slot(to).buffers[i],
               slot(from).buffers[i], geometry_in(device)[i].extents);
  }
  return memories_.send(device, copies);
}

void Placement::add_copies_within(std::vector<Copy>& copies, MemoryId memory, const Placement& outer, Way way) const {
  for (std::size_t i = 0; i < geometry_.size(); ++i) {
    if (layout_.pieces[i].constant) continue;
    Buffer to = slot(memory).buffers[i];
    Buffer from = window(outer.slot(memory).buffers[i], outer.geometry_[i].origin, geometry_[i].origin);
    if (way == Way::into_outer) std::swap(to, from);
    add_copies(copies, Direction::on_device, to, from, geometry_[i].extents);
  }
}

// Pinning costs less than the first copy gains by it. A part has all of the whole pinned.
void Placement::pin_for(MemoryId memory) {
  if (std::exchange(slot(memory).pinned_for, true)) return;
  if (root_ != this) {
    const std::scoped_lock lock(root_->lock_);
    return root_->pin_for(memory);
  }
  place(hub_);
  const auto geometries = geometry_in(hub_);
  for (std::size_t i = 0; i < geometries.size(); ++i) {
    const Buffer& buffer = slot(hub_).buffers[i];
    const std::size_t reach = geometries[i].reach(*buffer.pitches);
    if (reach == 0 || reach / kSparsestPinned > geometries[i].bytes) continue;
    auto pin = memories_.pins().hold(memories_.memory(memory).device(), buffer.address.base, reach);
    if (pin) pins_.push_back(std::move(pin));
  }
}

}  // namespace smlease::detail
