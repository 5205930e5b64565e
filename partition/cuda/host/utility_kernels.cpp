#include <smlease/partition/cuda/host/utility_kernels.hpp>
#include <smlease/partition/protocol.hpp>

#include <utility_image.h>

#include <array>
#include <utility>

namespace smlease::detail {

UtilityKernels::UtilityKernels() {
  CUmodule module = nullptr;
  SMLEASE_CU(cuModuleLoadData, &module, kUtilityImage);
  module_.reset(module);
  SMLEASE_CU(cuModuleGetFunction, &mark_sms_, module, "mark_sms");
  SMLEASE_CU(cuModuleGetFunction, &stop_device_, module, "stop_device");
}

std::vector<int> UtilityKernels::probe(CUstream stream, int expected, CUdeviceptr scratch) const {
  constexpr int kRounds = 3;
  U32 least_cycles = 20'000;
  U32 most_cycles = 2'000'000'000;
  std::array<void*, 4> arguments{&scratch, &expected, &least_cycles, &most_cycles};
  SmsSeen sms{};
  SMLEASE_CU(cuMemcpyHtoDAsync, scratch, &sms, sizeof sms, stream);
  for (int round = 0; round < kRounds && std::cmp_less(sms.count, expected); ++round) {
    if (round > 0) SMLEASE_CU(cuCtxSynchronize);
    // No SM holds more than two blocks of this size.
    SMLEASE_CU(cuLaunchKernel, mark_sms_, 2 * expected, 1, 1, 1024, 1, 1, 0, stream, arguments.data(), nullptr);
    SMLEASE_CU(cuMemcpyDtoHAsync, &sms, scratch, sizeof sms, stream);
    SMLEASE_CU(cuStreamSynchronize, stream);
  }
  std::vector<int> ids;
  for (int id = 0; id <= kMostSmIds; ++id) {
    if (sms.seen[id] != 0) ids.push_back(id);
  }
  return ids;
}

void UtilityKernels::stop_device(CUstream stream) const {
  SMLEASE_CU(cuLaunchKernel, stop_device_, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr);
}

}  // namespace smlease::detail
