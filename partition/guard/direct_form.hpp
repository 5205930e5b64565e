#pragma once

#include <smlease/partition/guard/verdict.hpp>

#include <string>

namespace smlease::detail {

/// A copy of `kernel` that takes a `DirectAttempt` as its last parameter, and whose blocks first decide whether to run.
[[nodiscard]] std::string direct_form(const PtxFunction& kernel, const Verdict& verdict);

}  // namespace smlease::detail
