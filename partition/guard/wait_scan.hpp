#pragma once

#include <smlease/partition/ptx/module.hpp>

namespace smlease::detail {

/// Whether `function` has a loop that reads the same word of global memory until something else has written
/// it. Grid barriers and scans that look back at earlier blocks do.
[[nodiscard]] bool polls_memory(const PtxFunction& function);

}  // namespace smlease::detail
