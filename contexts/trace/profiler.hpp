#pragma once

namespace smlease::detail {

/// A range on the calling thread, for NVIDIA's profilers. Each costs a few nanoseconds when none is attached.
void begin_range(const char* name);
void end_range();

}  // namespace smlease::detail
