#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace smlease {

/// How many cores' worth of time the process's control groups (v1 or v2) allow it, rounded up, if they set a limit.
/// `root` goes before every path that is read.
[[nodiscard]] std::optional<int> cpu_quota(const std::string& root = "");

/// The same for memory, in bytes.
[[nodiscard]] std::optional<std::size_t> memory_quota(const std::string& root = "");

}  // namespace smlease
