#pragma once

#include <smlease/drivers/device.hpp>

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <ostream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace smlease::testing {

/// Polls until everything that has been queued is done.
inline void finish(Queue& queue) {
  for (const Mark mark = queue.mark(); queue.reached() < mark;) std::this_thread::yield();
}

/// A device, one queue of it, and memory that goes back when the test ends.
class DeviceTest : public ::testing::Test {
 protected:
  void TearDown() override {
    queue_.reset();
    for (const auto& [base, bytes] : blocks_) device_->release(base, bytes);
  }

  Address allocate(std::size_t bytes) { return {.base = blocks_.emplace_back(device_->allocate(bytes), bytes).first}; }

  template <class T>
  Address upload(std::vector<T> values) {
    const std::size_t bytes = values.size() * sizeof(T);
    const Address address = allocate(bytes);
    queue_->copy({.direction = Direction::to_device, .to = address, .from = {values.data()}, .width = bytes});
    finish(*queue_);
    return address;
  }

  template <class T>
  std::vector<T> download(Address address, std::size_t count) {
    std::vector<T> values(count);
    queue_->copy({.direction = Direction::to_host, .to = {values.data()}, .from = address, .width = count * sizeof(T)});
    finish(*queue_);
    return values;
  }

  std::shared_ptr<Device> device_;
  std::unique_ptr<Queue> queue_;

 private:
  std::vector<std::pair<void*, std::size_t>> blocks_;
};

struct Driver {
  std::string name;
  std::shared_ptr<Device> (*open)();  ///< Gives null if this machine has no such device.

  friend std::ostream& operator<<(std::ostream& out, const Driver& driver) { return out << driver.name; }
};

/// What every driver must do.
class DriverContract : public DeviceTest, public ::testing::WithParamInterface<Driver> {
 protected:
  void SetUp() override;
};

}  // namespace smlease::testing
