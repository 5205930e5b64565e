#pragma once

#include <cstdint>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// How a borrower's launches are made to give way between kernels.
enum class Throttle : std::uint8_t {
  none,
  /// The device waits at a gate while the loan is away, and the host runs ahead. For a loan that is all or nothing,
  /// since work that has been queued cannot move to other SMs.
  gates,
  /// The host keeps little work queued, and puts each launch on the SMs that it has just then.
  pacing
};

}  // namespace smlease::detail

#pragma GCC visibility pop
