// How contents pass between a whole and one of its parts.
#include <smlease/interfaces/memory/contents.hpp>

#include <smlease/interfaces/store/store.hpp>

#include <utility>

namespace smlease::detail {

bool Contents::is_valid_in(MemoryId memory) {
  const std::scoped_lock lock(mutex_);
  poll_transfers();
  return replica(memory).valid;
}

void Contents::inherit(const InvalidRegions& of_whole) {
  const std::scoped_lock lock(mutex_);
  keep_only(nullptr, of_whole.within(box_));
  backed_ = true;
}

void Contents::lean_on_whole() {
  const std::scoped_lock lock(mutex_);
  backed_ = true;
}

bool Contents::forget_shared_memory() {
  const std::scoped_lock lock(mutex_);
  if (!poll_transfers()) return false;
  replica(MemoryId::host).valid = false;
  if (at_home_) replica(layout_.home_memory).valid = false;
  publish();
  return true;
}

bool Contents::stand_alone(MemoryId memory) {
  const std::scoped_lock lock(mutex_);
  const bool quiet = poll_transfers();
  if (!invalid_.total()) {
    if (!fetch(memory)) return false;
    if (whole_->is_valid_in(MemoryId::host)) static_cast<void>(fetch(MemoryId::host));
  }
  backed_ = !quiet;
  return quiet;
}

// Starts a copy within the device, from the nearest handle around this one that is valid there.
bool Contents::cut_out(MemoryId memory) {
  for (Contents* outer = backed_ ? whole_ : nullptr; outer != nullptr;) {
    const std::scoped_lock lock(outer->mutex_);
    outer->poll_transfers();
    Replica& source = outer->replica(memory);
    if (!source.valid) {
      outer = outer->backed_ ? outer->whole_ : nullptr;
      continue;
    }
    std::vector<Copy> copies;
    for (std::size_t i = 0; i < geometry_.size(); ++i) {
      if (layout_.pieces[i].constant) continue;
      add_copies(copies, Direction::on_device, replica(memory).buffers[i],
                 window(source.buffers[i], outer->geometry_[i].origin, geometry_[i].origin), geometry_[i].extents);
    }
    replica(memory).arrival = source.departure = store_.send(memory, copies);
    return true;
  }
  return false;
}

void Contents::add_copies_to_whole(std::vector<Copy>& copies, MemoryId memory) const {
  if (lies_in_whole(memory)) return;
  for (std::size_t i = 0; i < geometry_.size(); ++i) {
    if (layout_.pieces[i].constant) continue;
    add_copies(copies, Direction::on_device,
               window(whole_->replica(memory).buffers[i], whole_->geometry_[i].origin, geometry_[i].origin),
               replica(memory).buffers[i], geometry_[i].extents);
  }
}

void Contents::assume(MemoryId memory, InvalidRegions invalid) {
  const std::scoped_lock lock(mutex_);
  keep_only(&replica(memory), std::move(invalid));
}

}  // namespace smlease::detail
