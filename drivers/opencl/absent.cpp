// Takes the place of the OpenCL driver in a build without OpenCL.
#include <smlease/drivers/opencl/discovery.hpp>

namespace smlease {

std::vector<std::shared_ptr<Device>> open_opencl_devices(bool /*with_cuda_gpus*/, const std::vector<int>& /*cores*/) {
  return {};
}

}  // namespace smlease
