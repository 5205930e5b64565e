// Takes the place of the CUDA driver in a build without CUDA.
#include <smlease/drivers/cuda/discovery.hpp>

namespace smlease {

std::vector<std::shared_ptr<Device>> open_cuda_devices(const HardwareOptions& /*options*/, std::string& /*problem*/) {
  return {};
}

}  // namespace smlease
