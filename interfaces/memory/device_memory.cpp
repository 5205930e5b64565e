#include <smlease/interfaces/memory/device_memory.hpp>

#include <smlease/interfaces/data.hpp>

#include <algorithm>
#include <utility>

namespace smlease::detail {
namespace {

// Idle replicas leave this share of a device to scratch memory, libraries and the application.
constexpr std::size_t kHeadroomShare = 10;

}  // namespace

DeviceMemory::DeviceMemory(MemoryId id, std::shared_ptr<Device> device)
    : id_(id),
      device_(std::move(device)),
      inbound_(*device_),
      outbound_(*device_),
      use_{.cap = device_->info().memory_bytes} {}

Room DeviceMemory::reserve(std::span<const Access> accesses, Need need) {
  const std::scoped_lock lock(mutex_);
  std::size_t missing = 0;
  for (const Access& access : accesses) {
    Residence& residence = access.data->residence(id_);
    if (residence.uses++ > 0) continue;
    if (residence.listed) {
      in_use_.splice(in_use_.end(), idle_, residence.place);
    } else {
      missing += access.data->footprint(id_);
    }
  }

  Room room = Room::taken;
  try {
    if (missing > 0) room = move_in(accesses, missing, need);
  } catch (...) {
    drop_uses(accesses);
    throw;
  }
  if (room != Room::taken) drop_uses(accesses);
  if (room == Room::taken || room == Room::never) {
    if (first_in_line_ == accesses.data()) first_in_line_ = nullptr;
  } else if (need == Need::pressing && first_in_line_ == nullptr) {
    first_in_line_ = accesses.data();
  }
  return room;
}

Room DeviceMemory::move_in(std::span<const Access> accesses, std::size_t missing, Need need) {
  const std::size_t demand = distinct_bytes(accesses);
  if (demand > use_.cap) return Room::never;
  if (first_in_line_ != nullptr && first_in_line_ != accesses.data()) return Room::lacking;

  const std::size_t all = device_->info().memory_bytes;
  const std::size_t limit = std::clamp(all - all / kHeadroomShare, demand, use_.cap);
  if (use_.used + missing > limit) {
    const Room room = need == Need::spare ? Room::lacking : evict(use_.used + missing - limit);
    if (room != Room::taken) return room;
  }

  for (const Access& access : accesses) {
    Residence& residence = access.data->residence(id_);
    const std::size_t bytes = access.data->footprint(id_);
    if (residence.listed || bytes == 0) continue;
    // The device can be full below the cap, since others use it too.
    while (!access.data->move_in(id_)) {
      if (use_.used + missing == demand) return Room::never;
      const Room room = need == Need::spare ? Room::lacking : evict(bytes);
      if (room != Room::taken) return room;
    }
    residence.place = in_use_.insert(in_use_.end(), access.data);
    residence.listed = true;
    missing -= bytes;
    use_.used += bytes;
    use_.peak = std::max(use_.peak, use_.used);
  }
  return Room::taken;
}

// It writes back as much again as it frees, so that the next reservation need not wait.
Room DeviceMemory::evict(std::size_t bytes) {
  std::size_t freed = 0;
  std::size_t seen = 0;
  for (auto next = idle_.begin(); next != idle_.end() && seen < 2 * bytes;) {
    const auto place = next++;
    Contents& victim = **place;
    const std::size_t size = victim.footprint(id_);
    seen += size;
    if (freed >= bytes) {
      victim.write_back(id_);
    } else if (victim.move_out(id_)) {
      victim.residence(id_).listed = false;
      idle_.erase(place);
      freed += size;
      use_.used -= size;
      ++use_.evictions;
    }
  }
  return freed >= bytes ? Room::taken : seen >= bytes ? Room::coming : Room::lacking;
}

bool DeviceMemory::evacuate() {
  const std::scoped_lock lock(mutex_);
  std::size_t bytes = 0;
  for (const Contents* contents : idle_) bytes += contents->footprint(id_);
  return evict(bytes) == Room::taken;
}

void DeviceMemory::unreserve(std::span<const Access> accesses) noexcept {
  const std::scoped_lock lock(mutex_);
  drop_uses(accesses);
}

void DeviceMemory::drop_uses(std::span<const Access> accesses) noexcept {
  for (const Access& access : accesses) {
    Residence& residence = access.data->residence(id_);
    if (--residence.uses == 0 && residence.listed) idle_.splice(idle_.end(), in_use_, residence.place);
  }
}

void DeviceMemory::withdraw(std::span<const Access> accesses) noexcept {
  const std::scoped_lock lock(mutex_);
  if (first_in_line_ == accesses.data()) first_in_line_ = nullptr;
}

std::size_t DeviceMemory::demand(std::span<const Access> accesses) {
  const std::scoped_lock lock(mutex_);
  return distinct_bytes(accesses);
}

std::size_t DeviceMemory::distinct_bytes(std::span<const Access> accesses) {
  ++visits_;
  std::size_t sum = 0;
  for (const Access& access : accesses) {
    if (std::exchange(access.data->residence(id_).visit, visits_) != visits_) sum += access.data->footprint(id_);
  }
  return sum;
}

void DeviceMemory::forget(Contents& contents) noexcept {
  const std::scoped_lock lock(mutex_);
  Residence& residence = contents.residence(id_);
  if (!std::exchange(residence.listed, false)) return;
  idle_.erase(residence.place);
  use_.used -= contents.footprint(id_);
}

void DeviceMemory::set_cap(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  use_.cap = std::min(bytes, device_->info().memory_bytes);
}

MemoryUse DeviceMemory::use() const {
  const std::scoped_lock lock(mutex_);
  return use_;
}

}  // namespace smlease::detail
