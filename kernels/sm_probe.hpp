#pragma once

#include <smlease/smlease.hpp>

#pragma GCC visibility push(default)

namespace smlease::kernels {

/// Finds out on how many SMs a context's kernels really run, with a kernel that records the SM of each block.
class SmProbe {
 public:
  explicit SmProbe(const Runtime& runtime);

  /// `sm_count` is that of the context's GPU. A `native` probe runs where library kernels do.
  Task submit(Context& context, int sm_count, bool native);

  /// Waits for the probe.
  [[nodiscard]] int count() const;

 private:
  Vector<float> seen_;
};

}  // namespace smlease::kernels

#pragma GCC visibility pop
