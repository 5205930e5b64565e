#pragma once

#include <smlease/drivers/device.hpp>
#include <smlease/drivers/machine.hpp>

#include <memory>

namespace smlease {

/// The host's memory behind the interface of a device. Its queues do their work within each call.
[[nodiscard]] std::shared_ptr<Device> make_host_device(const Machine& machine);

}  // namespace smlease
