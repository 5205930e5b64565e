#pragma once

#include <smlease/partition/kernel_call.hpp>

#include <string>
#include <vector>

/// The kernels that are timed, each in its marked and its untransformed form.
namespace timed {

/// No kernel reads or writes more values than this.
constexpr int kValues = 1 << 26;

struct Case {
  std::string name;
  smlease::KernelCall call;
};

struct Cases {
  std::vector<Case> large;  ///< At least 100 microseconds on a whole H100.
  std::vector<Case> tiny;
  std::vector<Case> resized;  ///< In short blocks, or with yield points.
};

namespace marked {
Cases cases(const float* in, float* out);
}
namespace untransformed {
Cases cases(const float* in, float* out);
/// A launch with `<<<` and `>>>`, as a program without smlease makes it.
void launch_bare(CUstream_st* stream, float* out);
}  // namespace untransformed

}  // namespace timed
