#pragma once

#include <smlease/drivers/device.hpp>
#include <smlease/drivers/hardware.hpp>

#include <memory>
#include <vector>

namespace smlease {

/// Opens the machine's CUDA GPUs, at most `options.gpus` of them. There are none without a driver, or in a build
/// without CUDA. So that they keep CUDA's numbers, it stops at the first that cannot be used, and sets `problem`.
[[nodiscard]] std::vector<std::shared_ptr<Device>> open_cuda_devices(const HardwareOptions& options,
                                                                     std::string& problem);

}  // namespace smlease
