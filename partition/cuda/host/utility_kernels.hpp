#pragma once

#include <smlease/partition/cuda/driver_api.hpp>

#include <memory>
#include <vector>

namespace smlease::detail {

/// The kernels of utility_kernels.cu, loaded into the current context.
class UtilityKernels {
 public:
  UtilityKernels();

  /// The `%smid`s of the SMs that `stream` runs on, which should number `expected`. Waits some seconds for those that
  /// are full. `scratch` is device memory for an `SmsSeen`.
  [[nodiscard]] std::vector<int> probe(CUstream stream, int expected, CUdeviceptr scratch) const;

  /// Makes the context fail, once a block finds a place on some SM.
  void stop_device(CUstream stream) const;

 private:
  struct Unloader {
    void operator()(CUmodule module) const noexcept { SMLEASE_CU_ENTRY(cuModuleUnload)(module); }
  };

  std::unique_ptr<CUmod_st, Unloader> module_;
  CUfunction mark_sms_ = nullptr;
  CUfunction stop_device_ = nullptr;
};

}  // namespace smlease::detail
