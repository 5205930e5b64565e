#pragma once

#include <cstdint>

#pragma GCC visibility push(default)

namespace smlease {

/// How work on a device gives way when its SMs are called back. A mix of kinds counts as the last of them in this list.
enum class LaunchKind : std::uint8_t {
  elastic,  ///< Inside a kernel, between its blocks. It can use any set of SMs.
  gated,    ///< Between kernels. It needs whole groups of SMs.
  opaque    ///< Not at all: it runs to its end. It needs whole groups of SMs.
};

}  // namespace smlease

#pragma GCC visibility pop
