#pragma once

#include "support/fake_device.hpp"

#include <smlease/common/error.hpp>
#include <smlease/drivers/host_copy.hpp>

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <random>
#include <utility>
#include <vector>

namespace smlease::testing {

/// The memory, counts and planned failures that a fake device shares with its queues and leases.
struct FakeDevice::State {
  State(DeviceInfo description, const FakeDeviceOptions& options)
      : info(std::move(description)), random(options.seed), lags(0, options.max_lag) {}

  int draw_lag() {
    const std::scoped_lock lock(mutex);
    return lags(random);
  }

  void check_health() const {
    if (faulted) throw DeviceError("the fake device has faulted");
  }

  // Throws if this is an operation that was to fail.
  void attempt(Operation operation) {
    check_health();
    const std::scoped_lock lock(mutex);
    const auto index = static_cast<std::size_t>(operation);
    if (++counts.calls.at(index) == failures.at(index).call) {
      if (failures.at(index).lasts) faulted = true;
      throw DeviceError("an injected failure of the fake device");
    }
    if (operation == Operation::launch) ++counts.launches;
  }

  void plan_failure(Operation operation, int nth, bool lasts) {
    const std::scoped_lock lock(mutex);
    const auto index = static_cast<std::size_t>(operation);
    failures.at(index) = {counts.calls.at(index) + nth, lasts};
  }

  void run(const Copy& copy) {
    const std::scoped_lock lock(mutex);
    check_side(copy.to, extent(copy, copy.to_pitch), copy.direction != Direction::to_host);
    check_side(copy.from, extent(copy, copy.from_pitch), copy.direction != Direction::to_device);
    copy_on_host(copy);
    ++counts.copies;
    counts.copied_bytes += copy.width * copy.rows;
  }

  void check_side(const Address& address, std::size_t bytes, bool on_device) {
    if (bytes == 0) return;
    const auto block = blocks.find(address.base);
    const bool valid =
        on_device ? block != blocks.end() && address.offset + bytes <= block->second.size() : block == blocks.end();
    if (valid) return;
    ++counts.misuses;
    throw DeviceError("a copy lies outside the memory that its direction names");
  }

  struct PlannedFailure {
    int call;
    bool lasts;
  };

  const DeviceInfo info;
  std::atomic<bool> held = false;
  std::atomic<bool> faulted = false;
  std::mutex mutex;  // Guards all below.
  std::minstd_rand random;
  std::uniform_int_distribution<int> lags;
  std::array<PlannedFailure, kOperations> failures{};
  std::map<void*, std::vector<std::byte>> blocks;
  FakeCounts counts;
};

/// Counts its owner for as long as that lives.
class FakeDevice::Tally {
 public:
  Tally(State& device, std::size_t FakeCounts::* count) : device_(device), count_(count) {
    const std::scoped_lock lock(device_.mutex);
    ++(device_.counts.*count_);
  }
  Tally(const Tally&) = delete;
  Tally& operator=(const Tally&) = delete;
  ~Tally() {
    const std::scoped_lock lock(device_.mutex);
    --(device_.counts.*count_);
  }

 private:
  State& device_;
  std::size_t FakeCounts::* count_;
};

}  // namespace smlease::testing
