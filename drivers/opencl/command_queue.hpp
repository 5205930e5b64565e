#pragma once

#include <smlease/drivers/device.hpp>
#include <smlease/drivers/opencl/context.hpp>

#include <memory>

namespace smlease::detail {

/// An `OpenClQueue` of `device` in its `context`. With `cores`, its tasks run on the sub-device of that lease.
[[nodiscard]] std::unique_ptr<Queue> make_command_queue(Device& device, OpenClContext& context, const CoreLease* cores);

}  // namespace smlease::detail
