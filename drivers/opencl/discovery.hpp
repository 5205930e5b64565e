#pragma once

#include <smlease/drivers/device.hpp>

#include <memory>
#include <vector>

namespace smlease {

/// The machine's OpenCL devices; NVIDIA's only if `with_cuda_gpus`. There are none without a driver, or in a build
/// without OpenCL. A device gets its OpenCL context when it is first used. `cores` are all of the process's, with
/// neighbours together.
[[nodiscard]] std::vector<std::shared_ptr<Device>> open_opencl_devices(bool with_cuda_gpus,
                                                                       const std::vector<int>& cores);

}  // namespace smlease
