#pragma once

#include <smlease/partition/domain/lock_file.hpp>

#include <filesystem>

namespace smlease::detail {

/// Makes this process's environment that of a client of the MPS daemon in `folder`, and starts that if there is none.
/// The daemon is told to quit when the last copy of any result has been closed. The process must have a single thread.
[[nodiscard]] LockFile join_mps(const std::filesystem::path& folder, bool low_priority);

}  // namespace smlease::detail
