#include <smlease/interfaces/registry.hpp>

#include <smlease/interfaces/store/store.hpp>

#include <fmt/core.h>

namespace smlease {

Memory Registry::gpu_memory(int gpu) const { return memory_of(DeviceKind::cuda, gpu); }
Memory Registry::opencl_memory(int device) const {
  store_->load_opencl();
  return memory_of(DeviceKind::opencl, device);
}

Memory Registry::memory_of(DeviceKind kind, int index) const {
  int count = 0;
  for (std::size_t i = 1; i < store_->memory_count(); ++i) {
    const auto id = static_cast<MemoryId>(i);
    if (store_->kind(id) == kind && count++ == index) return Memory(store_, id);
  }
  throw UsageError(fmt::format("there is no {} device {}: the runtime has {}", to_string(kind), index, count));
}

DataCounters Registry::data_counters() const { return store_->counters(); }

Memory Memory::settled() const {
  Memory memory = *this;
  memory.settled_ = true;
  return memory;
}

void Memory::set_cap(std::size_t bytes) const { store_->memory(home_).set_cap(bytes); }
MemoryUse Memory::use() const { return store_->memory(home_).use(); }

}  // namespace smlease
