#include <smlease/contexts/trace/profiler.hpp>

#include <nvtx3/nvToolsExt.h>

namespace smlease::detail {

void begin_range(const char* name) { nvtxRangePushA(name); }
void end_range() { nvtxRangePop(); }

}  // namespace smlease::detail
