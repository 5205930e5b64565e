#pragma once

#include <smlease/drivers/device.hpp>
#include <smlease/drivers/opencl/environment.hpp>

#include <memory>

namespace smlease::detail {

/// An `OpenClQueue` of `device`, whose environment is `environment`.
[[nodiscard]] std::unique_ptr<Queue> make_command_queue(Device& device, OpenClEnvironment& environment);

}  // namespace smlease::detail
