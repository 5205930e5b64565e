#include <smlease/interfaces/memory/memories.hpp>

#include <fmt/core.h>

#include <cstdio>
#include <utility>

namespace smlease::detail {
namespace {

// Workers read a handle's tables without a lock, so those cannot grow. A handle that is made before the OpenCL drivers
// are loaded has room for this many devices.
constexpr std::size_t kRoomForOpenCl = 4;

}  // namespace

Memories::Memories(const Hardware& hardware)
    : memories_(hardware.gpus.size() + (hardware.open_opencl ? kRoomForOpenCl : hardware.opencl.size())) {
  for (const auto* devices : {&hardware.gpus, &hardware.opencl}) {
    for (const auto& device : *devices) add(device);
  }
}

void Memories::add(const std::shared_ptr<Device>& device) {
  const std::size_t count = memory_count();
  const auto id = static_cast<MemoryId>(count);
  memories_[count - 1] = std::make_unique<DeviceMemory>(id, device);
  if (observer_) attach_observer(memory(id), id);
  count_.store(count + 1, std::memory_order_release);
}

std::size_t Memories::memory_capacity() {
  if (!capacity_is_fixed_) {
    const std::scoped_lock lock(growing_);
    capacity_is_fixed_ = true;
  }
  return memories_.size() + 1;
}

std::vector<std::shared_ptr<Device>> Memories::add_opencl_memories(std::vector<std::shared_ptr<Device>> devices) {
  const std::scoped_lock lock(growing_);
  if (!capacity_is_fixed_) {
    memories_.resize(memory_count() - 1 + devices.size());
  } else if (devices.size() > kRoomForOpenCl) {
    fmt::print(stderr, "smlease: going on with {} OpenCL devices; for all {}, give their number to the runtime\n",
               kRoomForOpenCl, devices.size());
    devices.resize(kRoomForOpenCl);
  }
  for (const auto& device : devices) add(device);
  return devices;
}

DeviceKind Memories::kind(MemoryId id) {
  return id == MemoryId::host ? DeviceKind::cpu : memory(id).device().info().kind;
}

Transfer Memories::send(MemoryId device, std::span<const Copy> copies) {
  const Direction direction = copies.empty() ? Direction::on_device : copies.front().direction;
  const Transfer transfer =
      (direction == Direction::to_host ? memory(device).outbound() : memory(device).inbound()).send(copies);
  const std::scoped_lock lock(counting_);
  DataCounters::Copies& counter = direction == Direction::to_host     ? counters_.to_host
                                  : direction == Direction::to_device ? counters_.to_devices
                                                                      : counters_.on_devices;
  counter.count += copies.empty() ? 0 : 1;
  counter.bytes += bytes_of(copies);
  return transfer;
}

void Memories::observe(const std::function<void(MemoryId from, MemoryId to, const Delivery&)>& observer) {
  observer_ = observer;
  for (std::size_t i = 1; i < memory_count(); ++i) attach_observer(*memories_[i - 1], static_cast<MemoryId>(i));
}

void Memories::attach_observer(DeviceMemory& memory, MemoryId id) const {
  memory.outbound().observe(
      [id, observer = observer_](const Delivery& delivery) { observer(id, MemoryId::host, delivery); });
  memory.inbound().observe([id, observer = observer_](const Delivery& delivery) {
    observer(delivery.direction == Direction::on_device ? id : MemoryId::host, id, delivery);
  });
}

void Memories::count_conversion(bool to_device) {
  const std::scoped_lock lock(counting_);
  ++(to_device ? counters_.conversions_to_device : counters_.conversions_to_host);
}

DataCounters Memories::counters() const {
  const std::scoped_lock lock(counting_);
  return counters_;
}

Reservation::Reservation(Memories& memories, MemoryId memory, std::vector<Access> accesses, Need need)
    : memory_(memory == MemoryId::host ? nullptr : &memories.memory(memory)),
      accesses_(std::move(accesses)),
      room_(memory_ == nullptr ? Room::taken : memory_->reserve(accesses_, need)) {}

Reservation::~Reservation() {
  if (memory_ != nullptr && room_ == Room::taken) memory_->unreserve(accesses_);
}

}  // namespace smlease::detail
