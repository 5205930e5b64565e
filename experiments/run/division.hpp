#pragma once

#include <smlease/drivers/machine.hpp>
#include <smlease/experiments/input/scenario.hpp>

#include <optional>
#include <string_view>
#include <vector>

namespace smlease::experiments {

struct Claim {
  Quantity quantity{};
  bool needs_one = false;  ///< It could not work with none.
};

struct Division {
  std::vector<int> asked{};
  std::vector<int> given{};   ///< As asked, but a claim that needs one has one, if need be from the largest.
  bool short_of_one = false;  ///< There were too few even for that.
};

/// Turns counts, shares and equal parts of the rest into numbers out of `total`. Throws `UsageError` if they come to
/// more; `units` is their name.
[[nodiscard]] Division divide(const std::vector<Claim>& claims, int total, std::string_view units);

/// Consecutive ranges of about these sizes. A range for which `whole_groups` is set holds at least one whole group,
/// and with `rounded` nothing but whole groups; the largest range pays for that. Empty if it cannot be done.
[[nodiscard]] std::optional<std::vector<SmSet>> lay_out(std::vector<int> sizes, const std::vector<bool>& whole_groups,
                                                        const DeviceInfo& gpu, bool rounded);

}  // namespace smlease::experiments
