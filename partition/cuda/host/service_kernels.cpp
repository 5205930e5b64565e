#include <smlease/common/error.hpp>
#include <smlease/partition/cuda/host/service_kernels.hpp>
#include <smlease/partition/protocol.hpp>

#include <fmt/core.h>
#include <service_image.h>

#include <algorithm>
#include <array>

namespace smlease::detail {

ServiceKernels::ServiceKernels() {
  CUmodule module = nullptr;
  SMLEASE_CU(cuModuleLoadData, &module, kServiceImage);
  module_.reset(module);
  SMLEASE_CU(cuModuleGetFunction, &mark_sms_, module, "mark_sms");
  SMLEASE_CU(cuModuleGetFunction, &stop_device_, module, "stop_device");
}

std::vector<int> ServiceKernels::probe(CUstream stream, int sm_count, unsigned* seen) const {
  constexpr unsigned kShortestHold = 20'000;
  constexpr unsigned kLongestHold = 200'000'000;
  std::fill_n(seen, kMostSmIds + 1, 0);
  std::vector<int> ids;
  // Holding longer outlasts other work that keeps some SMs full.
  for (unsigned hold = kShortestHold; hold <= kLongestHold; hold *= 10) {
    std::array<void*, 2> arguments{&seen, &hold};
    SMLEASE_CU(cuLaunchKernel, mark_sms_, 2 * sm_count, 1, 1, 1024, 1, 1, 0, stream, arguments.data(), nullptr);
    SMLEASE_CU(cuStreamSynchronize, stream);
    if (seen[kMostSmIds] != 0) throw DeviceError(fmt::format("the GPU has SM ids beyond {}", kMostSmIds - 1));
    ids.clear();
    for (int id = 0; id < kMostSmIds; ++id) {
      if (seen[id] != 0) ids.push_back(id);
    }
    if (std::ssize(ids) == sm_count) return ids;
  }
  throw DeviceError(fmt::format(
      "kernels ran on {} SMs where the driver reports {}; an MPS limit or dynamic parallelism can cause that",
      ids.size(), sm_count));
}

void ServiceKernels::stop_device(CUstream stream) const {
  SMLEASE_CU(cuLaunchKernel, stop_device_, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr);
}

}  // namespace smlease::detail
