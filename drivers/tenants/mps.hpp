#pragma once

#include <smlease/common/process.hpp>
#include <smlease/partition/domain/lock_file.hpp>

#include <filesystem>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// Starts an MPS daemon in `folder` if there is none. It is told to quit when the last copy of any result has been
/// closed. Throws `ResourceError` if it does not start, and `std::system_error` if MPS is not installed.
[[nodiscard]] LockFile join_mps(const std::filesystem::path& folder);

/// What makes a process a client of that daemon. Every variable has a value.
[[nodiscard]] Environment mps_environment(const std::filesystem::path& folder, bool low_priority = false);

}  // namespace smlease::detail

#pragma GCC visibility pop
