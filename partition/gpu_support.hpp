// Which drivers and GPUs can hold leases. docs/hardware.md has the same as a table.
#pragma once

#include <string>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// What the driver says of a GPU before it is opened.
struct GpuFacts {
  int major = 0;  ///< Of the compute capability.
  int minor = 0;
  int sm_count = 0;
  bool prohibited = false;       ///< By its compute mode.
  bool maps_host_memory = true;  ///< At the host's own addresses.
  bool writes_from_streams = true;
  bool under_mps = false;
  double mps_percentage = 100;  ///< The share of threads that this process has asked MPS for.
};

/// Why the GPU cannot be used; empty if nothing is known against it.
[[nodiscard]] std::string problem_with_gpu(const GpuFacts& gpu);

/// The same of a driver, for a build with `toolkit`. Both are CUDA versions in the form 1000 * major + 10 * minor.
[[nodiscard]] std::string problem_with_driver(int driver, int toolkit);

/// Such as "CUDA 12.5".
[[nodiscard]] std::string cuda_version_name(int version);

}  // namespace smlease::detail

#pragma GCC visibility pop
