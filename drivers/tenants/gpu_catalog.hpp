#pragma once

#include <smlease/partition/domain/gpu_shares.hpp>

#include <filesystem>
#include <optional>

namespace smlease::detail {

/// The GPU that CUDA knows by that number here, if there is one. Starting CUDA takes a quarter of a second, so the
/// answer is kept in `cache`, a folder that does not outlast a reboot. The calling process must have a single thread.
[[nodiscard]] std::optional<GpuShares::Gpu> describe_gpu(int ordinal, const std::filesystem::path& cache);

}  // namespace smlease::detail
