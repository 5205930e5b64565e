#pragma once

#include <smlease/experiments/run/metrics.hpp>

#include <memory>
#include <string>
#include <vector>

namespace smlease::experiments {

struct GpuReading {
  std::string name{};
  double sm_mhz = kNone;
  double memory_mhz = kNone;
  double watts = kNone;
  double watts_limit = kNone;
  double celsius = kNone;
};

/// Reads clocks and power through NVML, and changes nothing. Without NVIDIA's driver there are no readings.
class Sensors {
 public:
  Sensors();

  /// One reading for each GPU that NVML sees, in its order.
  [[nodiscard]] std::vector<GpuReading> read() const;
  [[nodiscard]] std::string driver_version() const;

 private:
  std::shared_ptr<void> library_;
};

}  // namespace smlease::experiments
