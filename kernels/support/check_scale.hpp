#pragma once

#include <cstdint>

namespace smlease::kernels {

/// The multiple of its result that an output holds. Every call adds to the output, so a block that is lost or doubled
/// in any call shows at the next check. The multiple alternates between 1 and 2, so that rounding errors do not grow,
/// and changes its sign after each check, so that a run in which nothing ran cannot pass.
class CheckScale {
 public:
  /// The multiple for the next call to add.
  [[nodiscard]] float step() {
    const float before = level_;
    level_ = sign_ * static_cast<float>(1 + calls_++ % 2);
    return level_ - before;
  }

  /// The multiple that the output should hold now.
  [[nodiscard]] float level_to_check() {
    sign_ = -sign_;
    return level_;
  }

 private:
  std::uint64_t calls_ = 0;
  float sign_ = 1;
  float level_ = 0;
};

}  // namespace smlease::kernels
