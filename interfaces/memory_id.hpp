#pragma once

#include <cstdint>

#pragma GCC visibility push(default)

namespace smlease {

/// The host's memory, then those of the GPUs, then those of the OpenCL devices.
enum class MemoryId : std::uint8_t { host = 0 };

}  // namespace smlease

#pragma GCC visibility pop
