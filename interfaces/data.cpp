#include <smlease/interfaces/data.hpp>

#include <smlease/common/error.hpp>
#include <smlease/interfaces/store.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <new>
#include <utility>

namespace smlease::detail {
namespace {

constexpr std::align_val_t kHostAlignment{256};

std::size_t packed_bytes(const Piece& piece) { return checked_bytes(piece.rows, piece.width); }

}  // namespace

Data::Data(Store& store, Layout layout, std::string name)
    : store_(store), replicas_(store.memory_count()), layout_(std::move(layout)), name_(std::move(name)) {
  for (const Piece& piece : layout_.pieces) {
    bytes_ += packed_bytes(piece);
    has_home_ |= piece.home != nullptr;
  }
  if (!has_home_ && bytes_ > 0) return;
  allocate(MemoryId::host);
  replica(MemoryId::host).valid = true;
  publish();
}

Data::~Data() {
  for (std::size_t i = 0; i < replicas_.size(); ++i) release(static_cast<MemoryId>(i), replicas_[i].buffers);
}

bool Data::resident(MemoryId memory) {
  const std::scoped_lock lock(mutex_);
  return replica(memory).valid || replica(memory).arriving != nullptr;
}

bool Data::prepare(MemoryId memory, Mode mode) {
  const std::scoped_lock lock(mutex_);
  const bool quiet = settle();
  if (reads(mode) && !fetch(memory)) return false;
  allocate(memory);
  return quiet || !writes(mode);
}

void Data::begin_writing(MemoryId memory) {
  const std::scoped_lock lock(mutex_);
  for (Replica& other : replicas_) other.valid = &other == &replica(memory);
  failure_.reset();
  publish();
}

void Data::spoil(std::shared_ptr<const Failure> failure) {
  const std::scoped_lock lock(mutex_);
  for (Replica& other : replicas_) other.valid = false;
  failure_ = std::move(failure);
  publish();
}

void Data::bring_home() {
  poll_until(kNever, [this] {
    const std::scoped_lock lock(mutex_);
    return settle() && (!has_home_ || failure_ || fetch(MemoryId::host));
  });
}

// Notes the copies that have arrived, and says whether none is left on its way.
bool Data::settle() {
  bool quiet = true;
  for (Replica& target : replicas_) {
    Link* const link = std::exchange(target.arriving, nullptr);  // A link that throws has nothing on its way.
    if (link == nullptr) continue;
    if (link->arrived(target.arrival)) {
      target.valid = !failure_;
      publish();
    } else {
      target.arriving = link;
      quiet = false;
    }
  }
  return quiet;
}

// One step towards a valid replica. The way between two devices leads through the host.
bool Data::fetch(MemoryId memory) {
  if (replica(memory).valid) return true;
  if (failure_) throw Spoiled{failure_};
  if (replica(memory).arriving != nullptr) return false;
  if (memory != MemoryId::host) {
    if (fetch(MemoryId::host)) send(MemoryId::host, memory);
    return false;
  }
  const auto source = std::ranges::find_if(replicas_, &Replica::valid);
  if (source == replicas_.end()) throw UsageError(fmt::format("{} is read, but nothing has written it", name_));
  send(static_cast<MemoryId>(source - replicas_.begin()), memory);
  return false;
}

void Data::send(MemoryId from, MemoryId to) {
  allocate(to);
  const bool inbound = from == MemoryId::host;
  std::vector<Copy> copies;
  for (std::size_t i = 0; i < layout_.pieces.size(); ++i) {
    const Piece& piece = layout_.pieces[i];
    if (packed_bytes(piece) == 0) continue;
    const Buffer& target = replica(to).buffers[i];
    const Buffer& source = replica(from).buffers[i];
    const bool dense = target.pitch == piece.width && source.pitch == piece.width;
    copies.push_back({.direction = inbound ? Direction::to_device : Direction::to_host,
                      .to = target.address,
                      .from = source.address,
                      .width = dense ? packed_bytes(piece) : piece.width,
                      .rows = dense ? 1 : piece.rows,
                      .to_pitch = target.pitch,
                      .from_pitch = source.pitch});
  }
  Link& link = inbound ? store_.memory(to).inbound() : store_.memory(from).outbound();
  replica(to).arrival = link.send(copies);
  replica(to).arriving = &link;
  publish();
}

void Data::allocate(MemoryId memory) {
  if (replica(memory).buffers.size() == layout_.pieces.size()) return;
  std::vector<Buffer> buffers;
  try {
    for (const Piece& piece : layout_.pieces) {
      const std::size_t bytes = packed_bytes(piece);
      if (memory == MemoryId::host && piece.home != nullptr) {
        buffers.push_back({{piece.home}, std::max(piece.home_pitch, piece.width)});
      } else if (bytes == 0) {
        buffers.push_back({{}, piece.width});
      } else if (memory == MemoryId::host) {
        buffers.push_back({{::operator new(bytes, kHostAlignment)}, piece.width});
      } else {
        buffers.push_back({{store_.memory(memory).allocate(bytes)}, piece.width});
      }
    }
  } catch (...) {
    release(memory, buffers);
    throw;
  }
  replica(memory).buffers = std::move(buffers);
}

void Data::release(MemoryId memory, const std::vector<Buffer>& buffers) noexcept {
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    const Piece& piece = layout_.pieces[i];
    void* const base = buffers[i].address.base;
    if (memory != MemoryId::host) {
      if (base != nullptr) store_.memory(memory).release(base, piece.width * piece.rows);
    } else if (piece.home == nullptr) {
      ::operator delete(base, kHostAlignment);
    }
  }
}

void Data::publish() {
  const auto copies = std::ranges::count_if(replicas_, [](const Replica& r) { return r.valid || r.arriving; });
  const OnHost state = !replica(MemoryId::host).valid ? OnHost::missing
                       : copies == 1                  ? OnHost::only_copy
                                                      : OnHost::valid;
  on_host_.store(state, std::memory_order_release);
}

}  // namespace smlease::detail
