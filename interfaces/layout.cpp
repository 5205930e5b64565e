#include <smlease/interfaces/layout.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

namespace smlease {

std::size_t checked_bytes(std::size_t count, std::size_t size) {
  std::ptrdiff_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes)) {
    throw UsageError(fmt::format("{} times {} bytes are more than a machine can address", count, size));
  }
  return static_cast<std::size_t>(bytes);
}

}  // namespace smlease
