#pragma once

#include <smlease/partition/kernel_call.hpp>

#include <string>
#include <vector>

/// Kernels of many shapes, each in its marked and its untransformed form.
namespace shapes {

/// No kernel reads or writes more values than this.
constexpr int kValues = 1 << 18;

struct Case {
  std::string name;
  smlease::KernelCall call;
  bool needs_whole_groups = false;
};

namespace marked {
std::vector<Case> cases(const unsigned* in, unsigned* out, unsigned* zeros);
}
namespace untransformed {
std::vector<Case> cases(const unsigned* in, unsigned* out, unsigned* zeros);
}

}  // namespace shapes
