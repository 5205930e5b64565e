#include "support/fake_device.hpp"

#include "support/fake_lease.hpp"
#include "support/fake_state.hpp"

#include <smlease/common/error.hpp>
#include <smlease/drivers/cpu/host_device.hpp>

#include <algorithm>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace smlease::testing {
namespace {

constexpr int kGroupSize = 8;

DeviceInfo describe_device(const FakeDeviceOptions& options) {
  DeviceInfo info{.kind = options.kind,
                  .name = "fake " + std::string(to_string(options.kind)) + " device",
                  .driver = "fake",
                  .memory_bytes = options.memory,
                  .sm_count = options.kind == DeviceKind::cuda ? options.sms : 0};
  for (int first = 0; first < info.sm_count; first = info.groups.back().back() + 1) {
    const bool last = first + 2 * kGroupSize > info.sm_count;
    info.groups.push_back(SmSet::range(first, last ? info.sm_count : first + kGroupSize));
  }
  return info;
}

}  // namespace

FakeDevice::FakeDevice(const FakeDeviceOptions& options)
    : state_(std::make_unique<State>(describe_device(options), options)) {}
FakeDevice::~FakeDevice() = default;

void FakeDevice::hold() { state_->held = true; }
void FakeDevice::resume() { state_->held = false; }
void FakeDevice::fault() { state_->faulted = true; }

void FakeDevice::fail(Operation operation, int nth) { state_->plan_failure(operation, nth, false); }
void FakeDevice::fault_at(Operation operation, int nth) { state_->plan_failure(operation, nth, true); }

FakeCounts FakeDevice::counts() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->counts;
}

const DeviceInfo& FakeDevice::info() const { return state_->info; }

void* FakeDevice::allocate(std::size_t bytes) {
  state_->attempt(Operation::allocation);
  const std::scoped_lock lock(state_->mutex);
  FakeCounts& counts = state_->counts;
  if (bytes > state_->info.memory_bytes - counts.live_bytes) return nullptr;
  std::vector<std::byte> block(std::max<std::size_t>(bytes, 1), kPoison);
  void* base = block.data();
  state_->blocks.emplace(base, std::move(block));
  ++counts.allocations;
  ++counts.live_allocations;
  counts.live_bytes += bytes;
  counts.peak_bytes = std::max(counts.peak_bytes, counts.live_bytes);
  return base;
}

void FakeDevice::release(void* base, std::size_t bytes) noexcept {
  const std::scoped_lock lock(state_->mutex);
  if (state_->blocks.erase(base) == 0) {
    state_->faulted = true;
    ++state_->counts.misuses;
  }
  --state_->counts.live_allocations;
  state_->counts.live_bytes -= bytes;
}

std::shared_ptr<void> FakeDevice::pin(void* host, std::size_t bytes) {
  state_->attempt(Operation::pin);
  const std::scoped_lock lock(state_->mutex);
  state_->counts.pinned_bytes += bytes;
  return {host, [this, bytes](void* /*host*/) {
            const std::scoped_lock unpinning(state_->mutex);
            state_->counts.pinned_bytes -= bytes;
          }};
}

void FakeDevice::synchronize() { state_->attempt(Operation::synchronize); }

std::unique_ptr<SmLease> FakeDevice::make_lease(const SmSet& sms) {
  if (state_->info.sm_count == 0) throw UsageError("this fake device has no SMs to lease");
  state_->attempt(Operation::make_lease);
  return std::make_unique<Lease>(*state_, sms);
}

Hardware fake_hardware(const FakeHardwareOptions& options) {
  Hardware hardware{.machine = {.cpu_name = "fake CPU", .memory_bytes = std::size_t{16} << 30U},
                    .pin = [](const CpuSet& /*cores*/) {}};
  hardware.host = make_host_device(hardware.machine);
  for (int id = 0; id < options.cores; ++id) hardware.machine.cores.push_back({.id = id});

  unsigned seed = options.seed;
  const auto make = [&](DeviceKind kind) {
    return std::make_shared<FakeDevice>(FakeDeviceOptions{
        .kind = kind, .sms = options.sms, .memory = options.memory, .seed = seed++, .max_lag = options.max_lag});
  };
  for (int i = 0; i < options.gpus; ++i) {
    hardware.machine.gpus.push_back(hardware.gpus.emplace_back(make(DeviceKind::cuda))->info());
  }
  for (int i = 0; i < options.opencl; ++i) {
    hardware.machine.opencl.push_back(hardware.opencl.emplace_back(make(DeviceKind::opencl))->info());
  }
  return hardware;
}

}  // namespace smlease::testing
