// Tells smlease's files from a user's of the same name, so that it never replaces or deletes the latter.
#pragma once

#include <filesystem>
#include <vector>

namespace smlease::experiments {

/// Whether the file begins as smlease begins those of its type.
[[nodiscard]] bool is_own_file(const std::filesystem::path& file);

/// Whether writing to the path would lose something that smlease did not write.
[[nodiscard]] bool is_foreign_file(const std::filesystem::path& file);

/// Everything in a folder of results that smlease wrote, but for Slurm's logs.
[[nodiscard]] std::vector<std::filesystem::path> own_files(const std::filesystem::path& folder);

}  // namespace smlease::experiments
