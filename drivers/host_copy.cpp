#include <smlease/drivers/host_copy.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace smlease {

Copy simplified(Copy copy) {
  if (copy.rows > 1 && std::min(copy.to_pitch, copy.from_pitch) < copy.width) {
    throw UsageError(fmt::format("a copy's rows overlap: they are {} bytes wide, with pitches of {} and {}", copy.width,
                                 copy.from_pitch, copy.to_pitch));
  }
  if (copy.rows <= 1 || (copy.to_pitch == copy.width && copy.from_pitch == copy.width)) {
    copy.width *= copy.rows;
    copy.rows = 1;
    copy.to_pitch = copy.from_pitch = copy.width;
  }
  return copy;
}

void copy_on_host(const Copy& copy) {
  if (copy.width == 0) return;
  for (std::size_t row = 0; row < copy.rows; ++row) {
    std::memcpy(to_pointer(copy.to) + row * copy.to_pitch, to_pointer(copy.from) + row * copy.from_pitch, copy.width);
  }
}

}  // namespace smlease
