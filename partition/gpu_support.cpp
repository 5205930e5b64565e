#include <smlease/partition/gpu_support.hpp>
#include <smlease/partition/protocol.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace smlease::detail {

std::string problem_with_gpu(const GpuFacts& gpu) {
  if (gpu.major < 7) {
    return fmt::format("its compute capability is {}.{}, and marked kernels need 7.0 or later", gpu.major, gpu.minor);
  }
  if (gpu.sm_count > kMostSmIds) {
    return fmt::format("it has {} SMs, and a lease can tell {} apart", gpu.sm_count, kMostSmIds);
  }
  if (gpu.prohibited) return "its compute mode is 'prohibited'";
  if (!gpu.maps_host_memory) return "it cannot reach host memory at the host's addresses, as marked kernels must";
  if (!gpu.writes_from_streams) return "its streams cannot write 64-bit values, as a resize must";
  if (gpu.under_mps && gpu.mps_percentage < 100) {
    return fmt::format(
        "MPS limits this process to {}% of its threads, and then kernels may run outside their green contexts: unset "
        "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
        gpu.mps_percentage);
  }
  return "";
}

// A driver loads the machine code of any toolkit of its own major version.
std::string problem_with_driver(int driver, int toolkit) {
  constexpr int kGreenStreams = 12'050;
  const int needed = std::max(kGreenStreams, toolkit / 1000 * 1000);
  if (driver >= needed) return "";
  return fmt::format("the NVIDIA driver is for {}, and this build needs one for {} or later", cuda_version_name(driver),
                     cuda_version_name(needed));
}

std::string cuda_version_name(int version) { return fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10); }

}  // namespace smlease::detail
