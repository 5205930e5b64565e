#pragma once

#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease {

/// Why marked kernels in `ptx` would not compute what their originals do: one message for each kernel and reason.
/// Kernels that are not marked may do anything.
[[nodiscard]] std::vector<std::string> check_marked_kernels(std::string_view ptx);

}  // namespace smlease

#pragma GCC visibility pop
