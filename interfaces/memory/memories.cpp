#include <smlease/interfaces/memory/memories.hpp>

#include <utility>

namespace smlease::detail {

Memories::Memories(const Hardware& hardware) {
  for (const auto* devices : {&hardware.gpus, &hardware.opencl}) {
    for (const auto& device : *devices) memories_.emplace_back(static_cast<MemoryId>(memory_count()), device);
  }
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
  for (std::size_t i = 1; i < memory_count(); ++i) {
    const auto device = static_cast<MemoryId>(i);
    memory(device).outbound().observe([=](const Delivery& delivery) { observer(device, MemoryId::host, delivery); });
    memory(device).inbound().observe([=](const Delivery& delivery) {
      observer(delivery.direction == Direction::on_device ? device : MemoryId::host, device, delivery);
    });
  }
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
