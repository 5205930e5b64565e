#include <smlease/contexts/trace/profiler.hpp>

namespace smlease::detail {

void begin_range(const char* /*name*/) {}
void end_range() {}

}  // namespace smlease::detail
